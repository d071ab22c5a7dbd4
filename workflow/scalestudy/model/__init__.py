"""The vocabulary that every stage shares. It imports no other part of the package."""
