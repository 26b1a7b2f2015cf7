static __device__ __forceinline__ float total(float term) {
    for (int step = 4; step > 0; step /= 2) term += __shfl_xor_sync(0xffu << (threadIdx.x & 24), term, step);
    return term;
}
