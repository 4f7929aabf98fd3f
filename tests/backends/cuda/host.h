// Lets g++ compile the kernels unchanged. The caller runs one thread at a time.
#include <math.h>

#define __global__
#define __device__

static struct { int x; } blockIdx, threadIdx, blockDim, gridDim;

extern "C" void become(int block, int thread, int blocks, int threads) {
    blockIdx.x = block, threadIdx.x = thread, gridDim.x = blocks, blockDim.x = threads;
}
