"""Exact, reproducible and fast k-nearest-neighbour learning."""
