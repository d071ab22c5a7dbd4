"""What runs used, and what to request for them."""
