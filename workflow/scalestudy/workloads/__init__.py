"""Standalone programs, run by path under their own interpreter."""
