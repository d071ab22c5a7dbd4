"""Models of the regions' times, in Extra-P's normal form."""
