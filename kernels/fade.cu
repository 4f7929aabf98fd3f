// The first 6 planes of `average`, each times `weight`. A plane has `area` values.
extern "C" __global__ void fade(const float* average, const float* weight, int area, float* out) {
    EACH(i, 6 * area) out[i] = average[i] * weight[i % area];
}

// The same at the size of `fine`, of which it takes `share`. `average` and `weight` are upsampled on the way.
extern "C" __global__ void fade_fine(const float* average, const float* weight, int coarse_side, const float* fine,
                                     const float* share, int side, float* out) {
    const Planes averages{average, coarse_side}, weights{weight, coarse_side};
    const float step = (float)coarse_side / side;
    EACH(i, side * side) {
        const Between x((i % side + 0.5f) * step, coarse_side), y((i / side + 0.5f) * step, coarse_side);
        const float faded = sample(weights, x, y, 0);
        for (int c = 0; c < 6; ++c) {
            const float coarse = sample(averages, x, y, c);
            out[c * side * side + i] = (coarse + *share * (fine[c * side * side + i] - coarse)) * faded;
        }
    }
}
