"""A run of a server: the peaks of its cores, then load from a process of its own."""
