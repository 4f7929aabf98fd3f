// A `pipeline.light.Light` without its maps and its rectangle.
struct Light {
    float left, top, step, gain, tint[3], noise_limit, glare;
};

// 5 x height x width floats: a light's maps.
struct Cells {
    const float* data;
    int height, width;

    __device__ float at(int x, int y, int c) const { return data[(c * height + y) * width + x]; }
};

// The light on a whole frame, in place. `history` is three planes of its size, with these strides in values.
extern "C" __global__ void relight(const Frame* target, const Light* given, const float* maps, int rows, int columns,
                                   unsigned short* history, int plane, int pitch) {
    const Frame frame = *target;
    const Light light = *given;
    const Cells cells{maps, rows, columns};
    const int width = frame.width;
    EACH(i, width * (int)frame.height) {
        const int x = i % width, y = i / width;
        const Between u((x + 0.5f - light.left) / light.step, columns), v((y + 0.5f - light.top) / light.step, rows);
        unsigned short* past = history + y * pitch + x;
        float colour[3], off[3], mask = sample(cells, u, v, 3), squares = 0.f;
        for (int c = 0; c < 3; ++c) {
            colour[c] = frame.at(x, y, c) / frame.white();
            off[c] = colour[c] - past[c * plane] / 65535.f;
            mask += sample(cells, u, v, c) * colour[c];
            squares += off[c] * off[c];
        }
        mask = clamped(mask, 0.f, 1.f);
        const float close = 2 - 2 * squares / (3 * light.noise_limit * light.noise_limit);
        const float kept = sample(cells, u, v, 4) * clamped(close, 0.f, 1.f);
        for (int c = 0; c < 3; ++c) {
            past[c * plane] = (unsigned short)(clamped(colour[c] - kept * off[c], 0.f, 1.f) * 65535.f + 0.5f);
            colour[c] = (colour[c] - mask * kept * off[c]) * (1 + mask * (light.tint[c] - 1));
        }
        if (mask == 0) continue;
        const float largest = fmaxf(colour[0], fmaxf(colour[1], colour[2]));
        const float smallest = fminf(colour[0], fminf(colour[1], colour[2]));
        const float high = clamped(largest / (float)CEILING, 0.f, 1.f);
        const float low = clamped(smallest / (float)CEILING, 0.f, 1.f);
        const float added = mask * (light.gain - 1), shoulder = 1 / (1 + added * high * high);
        const float scale = sqrtf((1 + added) * shoulder);
        const float ratio = fmaxf(smallest, 0.f) / fmaxf(largest, 1e-6f);
        const float garish = 1 - fabsf(ratio - (float)GARISH) / (float)GARISH_RANGE;
        const float pale = fmaxf((float)PALING * high * low * shoulder, (float)GARISH_PALING * garish / (1 + added));
        const float chroma = scale * (1 - added * pale);
        const float offset = (scale - chroma) * largest - (scale - 1) * clamped(smallest, 0.f, light.glare);
        for (int c = 0; c < 3; ++c) frame.put(x, y, c, (colour[c] * chroma + offset) * frame.white());
    }
}
