// The workspace holds each run's first layer, and then the layers.
struct Layer {
    u32 corners[RUN], shares[RUN];
};

extern "C" __global__ void stitch(const Surfaces s) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= WIDTH) return;
    const u32* starts = (const u32*)s.workspace;
    const Layer* layer = (const Layer*)(starts + STARTS) + starts[y * RUNS + x / RUN];
    u32 sums[LANES] = {};
    for (u32 shares = 0; shares >> 31 == 0; layer++) {
        const u32 corner = layer->corners[x % RUN];
        shares = layer->shares[x % RUN];
        const u8 *upper = nullptr, *lower = nullptr;
#pragma unroll
        for (int camera = 0; camera < CAMERAS; camera++) {
            if ((shares >> CAMERA_SHIFT) % 4 != camera) continue;
            upper = s.input(camera).row<const u8>(corner >> 16) + (corner & 0xffff) * LANES;
            lower = upper + s.input(camera).pitch;
        }
        for (int lane = 0; lane < LANES; lane++) {
            const u32 level = between(upper[lane], upper[LANES + lane], lower[lane], lower[LANES + lane], shares & 255, shares >> 8 & 255);
            sums[lane] += level * (shares >> 16 & 511);
        }
    }
    for (int lane = 0; lane < LANES; lane++) s.output().row<u8>(y)[x * LANES + lane] = (sums[lane] + 128) >> 8;
}
