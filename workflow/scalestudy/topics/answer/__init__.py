"""The topic answer."""
