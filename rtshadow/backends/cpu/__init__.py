"""The CPU backend: Numba kernels for the pixels and ONNX Runtime for the networks."""
