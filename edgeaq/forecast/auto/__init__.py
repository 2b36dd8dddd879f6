"""The shipped forecast: networks fitted on many cities, and a correction that each station learns."""
