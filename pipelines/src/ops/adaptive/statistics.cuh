// A channel's counters, as in `moments.rs`.
enum { UNDER, MOST, SUM, SQUARES, COUNT, COUNTERS };

template <bool IS_MAXIMUM>
INLINE u32 over_warp(u32 value) {
#if __CUDA_ARCH__ >= 800
    return IS_MAXIMUM ? __reduce_max_sync(~0u, value) : __reduce_add_sync(~0u, value);
#else
    for (int step = 16; step > 0; step /= 2) {
        const u32 other = __shfl_xor_sync(~0u, value, step);
        value = IS_MAXIMUM ? max(value, other) : value + other;
    }
    return value;
#endif
}

template <int BYTES> struct Squares { typedef u32 Type; };
template <> struct Squares<2> { typedef u64 Type; };

// A thread sees only a few thousand samples, so its sums fit 32 bits, and a warp's do in two halves.
extern "C" __global__ void __launch_bounds__(THREADS) measure(const Surfaces s) {
    __shared__ u64 of_warp[THREADS / 32][CHANNELS * COUNTERS];
    u32 least[CHANNELS], most[CHANNELS] = {}, sum[CHANNELS] = {}, count[CHANNELS] = {};
    Squares<sizeof(Sample)>::Type squares[CHANNELS] = {};
#pragma unroll
    for (int channel = 0; channel < CHANNELS; channel++) least[channel] = 65535;
    walk(s, [&](int channel, u32 value) {
        least[channel] = min(least[channel], value), most[channel] = max(most[channel], value);
        sum[channel] += value, squares[channel] += value * value, count[channel]++;
    });
#pragma unroll
    for (int channel = 0; channel < CHANNELS; channel++) {
        const u64 wide = squares[channel];
        const u64 merged[COUNTERS] = {
            over_warp<true>(65535 - least[channel]), over_warp<true>(most[channel]),
            ((u64)over_warp<false>(sum[channel] >> 16) << 16) + over_warp<false>(sum[channel] & 0xffff),
            ((u64)over_warp<false>(wide >> 22) << 22) + over_warp<false>(wide & 0x3fffff), over_warp<false>(count[channel])};
#pragma unroll
        for (int counter = 0; counter < COUNTERS; counter++) {
            if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32][channel * COUNTERS + counter] = merged[counter];
        }
    }
    __syncthreads();

    u64* totals = (u64*)(s.workspace + 16);
    const int own = threadIdx.x;
    if (own < CHANNELS * COUNTERS) {
        const bool is_maximum = own % COUNTERS <= MOST;
        u64 value = 0;
        for (int warp = 0; warp < THREADS / 32; warp++) {
            value = is_maximum ? max(value, of_warp[warp][own]) : value + of_warp[warp][own];
        }
        is_maximum ? atomicMax(totals + own, value) : atomicAdd(totals + own, value);
    }
    if (!is_last_block(s)) return;
    if (own < CHANNELS * COUNTERS) of_warp[0][own] = atomicExch(totals + own, 0ull);
    __syncthreads();
    if (own >= CHANNELS) return;
    const u64* all = of_warp[0] + own * COUNTERS;
    const double samples = max(all[COUNT], 1ull), mean = all[SUM] / samples;
    float* row = s.output().row<float>(own);
    row[0] = all[COUNT] ? 65535 - all[UNDER] : 0, row[1] = all[MOST], row[2] = mean;
    row[3] = sqrt(max(all[SQUARES] / samples - mean * mean, 0.0));
}
