"""Launch one run and record it. Starts once a rank, so it imports nothing heavy."""
