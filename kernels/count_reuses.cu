// Whether the cached facial maps still fit a crop. The mean over the crop is summed in two steps.

// For each column: the change of the green plane, weighted by how much the cached maps do there.
extern "C" __global__ void reuse_columns(const float* image, const float* cached_image, const float* cached_scale,
                                         int side, float* sums) {
    EACH(x, side) {
        float sum = 0.f;
        for (int y = 0; y < side; ++y) {
            const int i = (side + y) * side + x;
            sum += fabsf(image[i] - cached_image[i]) * (fabsf(cached_scale[i] - 1) + (float)IDLE_WEIGHT);
        }
        sums[x] = sum;
    }
}

// One more than `reuses` if the maps fit, and else 0. There are `count` knobs.
extern "C" __global__ void count_reuses(const float* sums, int side, const float* knobs, const float* cached_knobs,
                                        int count, const float* reuses, float* out) {
    EACH(only, 1) {
        float sum = 0.f;
        for (int x = 0; x < side; ++x) sum += sums[x];
        bool fits = *reuses < MAX_REUSES && sum / (side * side) < (float)REUSE_TOLERANCE;
        for (int k = 0; k < count; ++k) fits = fits && knobs[k] == cached_knobs[k];
        *out = fits ? *reuses + 1 : 0.f;
    }
}
