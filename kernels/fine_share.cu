// How much of the fine stage's effect applies. The mean lift over the crop is summed in two steps.

// For each column: by how much the relative lift of the green plane is over LEAST_LIFT.
extern "C" __global__ void lift_columns(const float* image, const float* scale, const float* offset, int side,
                                        float* sums) {
    EACH(x, side) {
        float sum = 0.f;
        for (int y = 0; y < side; ++y) {
            const int i = (side + y) * side + x;
            const float lift = (image[i] * (scale[i] - 1) + offset[i]) / (image[i] + 0.1f) - (float)LEAST_LIFT;
            if (lift > 0 && lift < 1e30f) sum += lift;
        }
        sums[x] = sum;
    }
}

extern "C" __global__ void fine_share(const float* sums, int side, float* out) {
    EACH(only, 1) {
        float sum = 0.f;
        for (int x = 0; x < side; ++x) sum += sums[x];
        *out = clamped((sum / (side * side) - (float)FAINT_SHADOW) / (float)(CLEAR_SHADOW - FAINT_SHADOW), 0.f, 1.f);
    }
}
