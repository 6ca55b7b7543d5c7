"""Speed and memory. Run `python -m benchmarks` in the repository's root; docs/performance.md explains it."""
