// The first 6 planes of `average`, each times `weight`. A plane has `area` values.
extern "C" __global__ void fade(const float* average, const float* weight, int area, float* out) {
    EACH(i, 6 * area) out[i] = average[i] * weight[i % area];
}
