"""Scaling laws, and one forecast with its interval from them all."""
