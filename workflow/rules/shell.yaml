# What the rules need besides the Python that runs Snakemake. Used only under --sdm conda.
channels:
  - conda-forge
dependencies:
  - bash
  - coreutils
