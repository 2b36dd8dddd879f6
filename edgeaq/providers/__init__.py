"""The weather and monitor services that are reached over HTTP."""
