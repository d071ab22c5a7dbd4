"""A model of time over all numeric parameters of a study, and the choice of runs to feed it."""
