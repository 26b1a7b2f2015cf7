extern "C" __global__ void __launch_bounds__(THREADS) measure(const Surfaces s) {
    __shared__ u32 counts[CHANNELS * BINS];
    u32* totals = (u32*)(s.workspace + 16);
    for (int at = threadIdx.x; at < CHANNELS * BINS; at += THREADS) counts[at] = 0;
    __syncthreads();
    walk(s, [&](int channel, u32 value) { atomicAdd(counts + channel * BINS + (value * BINS >> BITS), 1); });
    __syncthreads();
    for (int at = threadIdx.x; at < CHANNELS * BINS; at += THREADS) {
        if (counts[at]) atomicAdd(totals + at, counts[at]);
    }
    if (!is_last_block(s)) return;
    for (int at = threadIdx.x; at < CHANNELS * BINS; at += THREADS) counts[at] = atomicExch(totals + at, 0);
    __syncthreads();
    finish(s, counts);
}
