"""The networks on the GPU: building, caching and running TensorRT engines."""
