// Sets the output's byte if the first `bytes` of any of a plane's first `rows` have a bit that counts.
__device__ void search(const Surfaces& s, int plane, int bytes, int rows) {
    unsigned bits = 0;
    for (int y = blockIdx.x; y < rows; y += gridDim.x) {
        for (int x = 4 * threadIdx.x; x < bytes; x += 4 * blockDim.x) {
            const unsigned word = s.input(0, plane).row<unsigned>(y)[x / 4];
            bits |= bytes - x < 4 ? word << 8 * (4 - (bytes - x)) >> 8 * (4 - (bytes - x)) : word;
        }
    }
    if (bits & MASK) s.output().row<unsigned char>(0)[0] = 1;
}

extern "C" __global__ void shut(const Surfaces s) { s.output().row<unsigned char>(0)[0] = 0; }

extern "C" __global__ void judge(const Surfaces s) { SEARCHES }
