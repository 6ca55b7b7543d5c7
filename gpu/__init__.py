"""Projection, lamina and clustering as fused kernels or in torch, captured in CUDA graphs.

The GPU lives in a child process, because a CUDA error can abort or hang a process. Frames pass through about 90 MiB of
shared memory. Each frame replays two graphs, of 6 kernel launches in all, or 7 if its points are out of order.

The kernels in `dense_stages.cu` are compiled at the start by NVRTC. Each graph is built while the CPU serves, and is
used once it has matched the CPU on a frame with returns. So the CPU serves a few frames after a start, a new layout or
a new point format.

None of this has run on a GPU. `pytest tests/gpu` runs the kernels on host threads, under sanitizers that do not show
races between blocks, and compiles them for sm_87 and sm_90.
"""
