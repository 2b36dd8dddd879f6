"""One station and the fleet of all stations: typed inputs go in, and typed events come out."""
