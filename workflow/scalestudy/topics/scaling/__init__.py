"""The topic scaling."""
