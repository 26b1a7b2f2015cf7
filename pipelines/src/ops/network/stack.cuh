template <typename T>
__device__ __forceinline__ void copy(const u8* from, u8* to, int bytes) {
    for (int at = threadIdx.x; at < bytes / (int)sizeof(T); at += blockDim.x) ((T*)to)[at] = ((const T*)from)[at];
}

extern "C" __global__ void stack(const Surfaces s) {
    u8* to = s.output().row<u8>(blockIdx.x);
    int row = blockIdx.x;
#pragma unroll
    for (int slot = 0; slot < SLOTS; slot++) {
        const int rows = s.input(slot).rows, bytes = s.input(slot).bytes;
        if (row >= 0 && row < rows) {
            for (int part = 0; part < PLANES; part++) {
                const int index = row * PLANES + part;
                const u8* from = s.input(slot, index / rows).row<u8>(index % rows);
                if (bytes % 16 == 0) copy<uint4>(from, to + part * bytes, bytes);
                else copy<u8>(from, to + part * bytes, bytes);
            }
        }
        row -= rows;
    }
}
