"""Latency and throughput by setting, the best settings, and the roofline."""
