"""Fits the shipped forecast to many cities, and replays it over one."""
