// What all kernels share. `pipeline.reference` defines what each one computes.
//
// Every value that changes between frames comes through a pointer, so a captured graph stays valid.
// No kernel uses shared memory or warps, so the tests can also compile this source for the host.

// Covers 0 to count - 1 with a grid of any size.
#define EACH(i, count) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

// An H x W x 3 picture with any strides, in bytes. `depth` is 1 for uint8, 2 for uint16 and 4 for float32.
struct Frame {
    char* data;
    long long row, column, channel, height, width, depth;

    __device__ char* place(int x, int y, int c) const { return data + y * row + x * column + c * channel; }

    __device__ float white() const { return depth == 1 ? 255.f : depth == 2 ? 65535.f : 1.f; }

    __device__ float at(int x, int y, int c) const {
        const char* p = place(x, y, c);
        return depth == 1 ? *(const unsigned char*)p : depth == 2 ? *(const unsigned short*)p : *(const float*)p;
    }

    __device__ void put(int x, int y, int c, float value) const {
        char* p = place(x, y, c);
        const float rounded = fminf(fmaxf(value, 0.f), white()) + 0.5f;
        if (depth == 1) *(unsigned char*)p = (unsigned char)rounded;
        else if (depth == 2) *(unsigned short*)p = (unsigned short)rounded;
        else *(float*)p = value;
    }
};

// C x S x S floats: a crop or its maps.
struct Planes {
    const float* data;
    int side;

    __device__ float at(int x, int y, int c) const { return data[(c * side + y) * side + x]; }
};

// As `pipeline.geometry.Box`.
struct Box {
    float x, y, size, angle;
};

__device__ inline float clamped(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

__device__ inline int within(int index, int length) { return index < 0 ? 0 : index < length ? index : length - 1; }

// The two pixels around a position along one axis, with the edge repeated, and the second one's share.
struct Between {
    int first, second;
    float share;

    __device__ Between(float position, int length) {
        position = clamped(position - 0.5f, 0.f, length - 1.f);
        first = (int)position;
        second = within(first + 1, length);
        share = position - first;
    }

    __device__ float mix(float a, float b) const { return a + share * (b - a); }
};

template <typename Image>
__device__ inline float sample(const Image& image, const Between& x, const Between& y, int c) {
    return y.mix(x.mix(image.at(x.first, y.first, c), image.at(x.second, y.first, c)),
                 x.mix(image.at(x.first, y.second, c), image.at(x.second, y.second, c)));
}
