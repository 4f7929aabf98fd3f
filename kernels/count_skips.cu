// Whether the foreign network can be skipped. The two means over the crop's cells are summed in three steps.
// A crop has `count` x `count` cells of `cell` x `cell` pixels.

__device__ inline float cell_mean(const float* plane, int side, int cell, int x, int y) {
    float sum = 0.f;
    for (int k = 0; k < cell * cell; ++k) sum += plane[(y * cell + k / cell) * side + x * cell + k % cell];
    return sum / (cell * cell);
}

// For each cell: its change of light, and in a second plane the mean square of what the cached maps do to it.
extern "C" __global__ void skip_cells(const float* image, const float* cached_image, const float* scale,
                                      const float* offset, const float* weight, int side, int cell, float* out) {
    const int count = side / cell, green = side * side;
    EACH(i, count * count) {
        const int x = i % count, y = i / count;
        const float now = cell_mean(image + green, side, cell, x, y);
        const float before = cell_mean(cached_image + green, side, cell, x, y);
        float low = before, high = before, done = 0.f;
        for (int k = 0; k < 9; ++k) {
            const int u = within(x + k % 3 - 1, count), v = within(y + k / 3 - 1, count);
            const float around = cell_mean(cached_image + green, side, cell, u, v);
            low = fminf(low, around);
            high = fmaxf(high, around);
        }
        const float beyond = fmaxf(low - now, now - high) / (fminf(before, now) + 0.1f);
        out[i] = fmaxf(beyond - (float)LIGHT_NOISE, 0.f) * cell_mean(weight, side, cell, x, y);
        for (int k = 0; k < cell * cell; ++k) {
            const int j = (y * cell + k / cell) * side + x * cell + k % cell;
            const float change = (image[green + j] * (scale[green + j] - 1) + offset[green + j]) * weight[j];
            done += change * change;
        }
        out[count * count + i] = done / (cell * cell);
    }
}

// The sums down the columns of both planes.
extern "C" __global__ void skip_columns(const float* cells, int count, float* sums) {
    EACH(i, 2 * count) {
        float sum = 0.f;
        for (int y = 0; y < count; ++y) sum += cells[(i / count * count + y) * count + i % count];
        sums[i] = sum;
    }
}

// One more than `skips` if the network can be skipped, and else 0.
extern "C" __global__ void count_skips(const float* sums, int count, const float* skips, float* out) {
    EACH(only, 1) {
        float light = 0.f, done = 0.f;
        for (int x = 0; x < count; ++x) {
            light += sums[x] / (count * count);
            done += sums[count + x] / (count * count);
        }
        const bool idle = light < (float)NEW_LIGHT && done < (float)(IDLE_CHANGE * IDLE_CHANGE);
        *out = idle && *skips < MAX_SKIPS ? *skips + 1 : 0.f;
    }
}
