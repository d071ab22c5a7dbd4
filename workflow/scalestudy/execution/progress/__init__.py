"""What an invocation shows while its jobs run."""
