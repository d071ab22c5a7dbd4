"""The config's keys, and how its files are loaded and checked."""
