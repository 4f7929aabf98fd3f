// A network that overflows in FP16 then changes nothing, and leaves no NaN in the head's state.
__device__ inline float finite_or_zero(float value) { return fabsf(value) < 1e30f ? value : 0.f; }

// The change made by a share of the first stage and all of the second: `count` values of A - 1, then of B.
extern "C" __global__ void join(const float* scale1, const float* offset1, const float* strength,
                                const float* scale2, const float* offset2, int count, float* out) {
    EACH(i, count) {
        out[i] = finite_or_zero(scale2[i] * (1 + *strength * (scale1[i] - 1)) - 1);
        out[count + i] = finite_or_zero(scale2[i] * *strength * offset1[i] + offset2[i]);
    }
}
