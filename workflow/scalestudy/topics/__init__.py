"""What is made from a study's measurements, a folder for each topic."""
