"""Choosing a backend, falling back from the GPU, and verifying that the two agree."""
