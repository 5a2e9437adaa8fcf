"""Families of convex losses F(x; θ), one to a file."""
