struct __align__(8) Tap {
    u16 x, y;
    u8 across, down, camera, weight;
};

INLINE void read(const Surfaces& s, const Tap tap, u32* lanes) {
    const u8 *upper = nullptr, *lower = nullptr;
#pragma unroll
    for (int camera = 0; camera < CAMERAS; camera++) {
        if (tap.camera != camera) continue;
        upper = s.input(camera).row<const u8>(tap.y) + tap.x * LANES;
        lower = s.input(camera).row<const u8>(tap.y + 1) + tap.x * LANES;
    }
    for (int lane = 0; lane < LANES; lane++) {
        lanes[lane] = between(upper[lane], upper[LANES + lane], lower[lane], lower[LANES + lane], tap.across, tap.down);
    }
}

extern "C" __global__ void stitch(const Surfaces s) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= WIDTH) return;
    const Tap* taps = (const Tap*)s.workspace + y * WIDTH + x;
    const Tap first = taps[0];
    u32 lanes[LANES] = {}, others[LANES];
    if (first.weight != 0) read(s, first, lanes);
    if (first.weight != 0 && first.weight != 255) {
        const Tap second = taps[WIDTH * HEIGHT];
        read(s, second, others);
        for (int lane = 0; lane < LANES; lane++) lanes[lane] = mix(lanes[lane], others[lane], second.weight);
    }
    for (int lane = 0; lane < LANES; lane++) s.output().row<u8>(y)[x * LANES + lane] = lanes[lane];
}
