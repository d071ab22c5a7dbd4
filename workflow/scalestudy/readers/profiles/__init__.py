"""Profiles and traces, one module a format. `files` picks the reader."""
