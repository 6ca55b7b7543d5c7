"""Projection, lamina and clustering as fused kernels or in torch, captured in CUDA graphs."""
