// Steadying a head's maps over time. `*memory` is 7 x side x side: the change, then its crop's brightness.
// There are two kernels because the first reads its neighbours' memory, which the second overwrites.

__device__ inline float brightness(const float* image, int i, int side) {
    return (image[i] + image[side * side + i] + image[2 * side * side + i]) / 3;
}

// How far each pixel follows this frame: by `rate` where the crop is still, wholly where it moved.
extern "C" __global__ void steady_follow(float* const* memory, const float* image, const float* rate, int side,
                                         float* follow) {
    const float* before = *memory + 6 * side * side;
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
        follow[i] = *rate + (1 - *rate) * clamped(share, 0.f, 1.f);
    }
}

// Moves the memory, and gives the steadied change times `weight`, 6 x side x side.
extern "C" __global__ void steady(float* const* memory, const float* change, const float* image,
                                  const float* follow, const float* weight, int side, float* out) {
    float* kept = *memory;
    EACH(j, 7 * side * side) {
        const int i = j % (side * side);
        const bool is_change = j < 6 * side * side;
        kept[j] += follow[i] * ((is_change ? change[j] : brightness(image, i, side)) - kept[j]);
        if (is_change) out[j] = kept[j] * weight[i];
    }
}
