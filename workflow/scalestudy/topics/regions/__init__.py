"""The topic regions."""
