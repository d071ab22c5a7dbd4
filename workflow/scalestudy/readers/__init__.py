"""One module a format that we read."""
