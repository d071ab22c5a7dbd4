"""From tables to figures. Computes no statistic."""
