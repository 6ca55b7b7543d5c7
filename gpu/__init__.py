"""Projection, lamina and clustering in torch, captured in CUDA graphs."""
