// Steadying a head's maps over time. `average` is 7 x side x side: the change, then its crop's brightness.

__device__ inline float brightness(const float* image, int i, int side) {
    return (image[i] + image[side * side + i] + image[2 * side * side + i]) / 3;
}

// The next average. Each pixel follows this frame by `rate` where the crop is still, and wholly where it moved.
extern "C" __global__ void steady(const float* average, const float* change, const float* image,
                                  const float* rate, int side, float* out) {
    const float* before = average + 6 * side * side;
    EACH(i, side * side) {
        float sum = 0.f, own = 0.f;
        for (int k = 0; k < 9; ++k) {
            const int j = within(i / side + k / 3 - 1, side) * side + within(i % side + k % 3 - 1, side);
            const float now = brightness(image, j, side);
            const float moved = (now - before[j]) / (now + before[j] + 0.3f);
            sum += moved;
            if (k == 4) own = moved;
        }
        const float share = (fmaxf(fabsf(sum / 9), fabsf(own / 3)) - (float)STILL) / (float)(MOVED - STILL);
        const float follow = *rate + (1 - *rate) * clamped(share, 0.f, 1.f);
        for (int c = 0; c < 7; ++c) {
            const int j = c * side * side + i;
            out[j] = average[j] + follow * ((c < 6 ? change[j] : brightness(image, i, side)) - average[j]);
        }
    }
}
