"""The GPU backend: CUDA kernels launched through CuPy, captured with the networks as one graph."""
