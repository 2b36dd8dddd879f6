"""One file per firmware, each with a `FORMAT`."""
