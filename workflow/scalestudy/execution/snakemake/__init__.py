"""What the rules are given, and every use of Snakemake's insides."""
