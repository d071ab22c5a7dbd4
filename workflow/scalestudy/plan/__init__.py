"""From a config and a system to runs: their points, placement, ids and order."""
