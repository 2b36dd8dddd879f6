"""Fits challengers to recent data, and replaces the deployed models that they beat."""
