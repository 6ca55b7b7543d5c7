"""Projection, lamina and clustering in Numba."""
