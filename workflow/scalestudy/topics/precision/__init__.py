"""The topic precision."""
