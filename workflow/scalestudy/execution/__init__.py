"""Gets a plan's runs measured and its topics' files made, locally or through Slurm."""
