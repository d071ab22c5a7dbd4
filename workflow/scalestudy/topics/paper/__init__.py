"""The topic paper."""
