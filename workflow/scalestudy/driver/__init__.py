"""Joins the stages for Snakemake and for the command line."""
