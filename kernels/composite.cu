// The first pixel whose centre lies at or past an edge, from 0 to length.
__device__ inline int first_past(float edge, int length) { return (int)clamped(ceilf(edge - 0.5f), 0.f, length); }

// Iout = Iin * A + B in place over an upright box, upsampling a change of 6 square planes on the way.
// That change is `fine`, or `coarse` if `fine_share` is 0.
extern "C" __global__ void composite(const Frame* target, const float* fine_share, const float* fine,
                                     const float* coarse, int fine_side, int coarse_side, const Box* place) {
    const Frame frame = *target;
    const Box box = *place;
    const int side = *fine_share != 0 ? fine_side : coarse_side;
    const Planes maps{*fine_share != 0 ? fine : coarse, side};
    const float left = box.x - box.size / 2, top = box.y - box.size / 2;
    const int x0 = first_past(left, frame.width), width = first_past(left + box.size, frame.width) - x0;
    const int y0 = first_past(top, frame.height), height = first_past(top + box.size, frame.height) - y0;
    EACH(i, width * height) {
        const int x = x0 + i % width, y = y0 + i / width;
        const Between u((x + 0.5f - left) * side / box.size, side), v((y + 0.5f - top) * side / box.size, side);
        for (int c = 0; c < 3; ++c) {
            const float scale = 1 + sample(maps, u, v, c), offset = sample(maps, u, v, 3 + c);
            frame.put(x, y, c, frame.at(x, y, c) * scale + offset * frame.white());
        }
    }
}
