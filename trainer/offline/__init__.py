"""Runs a table through the device's own core, as the daemon would have run its readings."""
