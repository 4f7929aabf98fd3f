// Copies between a graph's own buffers and a head's state, whose address changes from launch to launch.

extern "C" __global__ void load_state(const float* const* address, int count, float* out) {
    EACH(i, count) out[i] = (*address)[i];
}

extern "C" __global__ void store_state(const float* source, int count, float* const* address) {
    EACH(i, count) (*address)[i] = source[i];
}
