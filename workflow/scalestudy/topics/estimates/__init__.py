"""One model over all numeric parameters, and what it says of points that were not run."""
