// The sum of `value` over the threads up to this one, and over all of the first 256. The whole block calls it.
template <typename T>
static __device__ T running_total(T value, T* all) {
    __shared__ T of_warp[32];
    for (int step = 1; step < 32; step *= 2) {
        const T before = __shfl_up_sync(~0u, value, step);
        if (threadIdx.x % 32 >= step) value += before;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 31) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    *all = 0;
    for (int warp = 0; warp < 8; warp++) {
        *all += of_warp[warp];
        if (warp < threadIdx.x / 32) value += of_warp[warp];
    }
    return value;
}
