// A copy of one of two tensors of `count` values.
extern "C" __global__ void choose(const float* scalar, const float* if_nonzero, const float* if_zero, int count,
                                  float* out) {
    EACH(i, count) out[i] = *scalar != 0 ? if_nonzero[i] : if_zero[i];
}
