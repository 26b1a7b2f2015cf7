// A block counts one tile, and makes its curve as `Grid::curves` does.
extern "C" __global__ void __launch_bounds__(THREADS) curves(const Surfaces s) {
    __shared__ u32 counts[256];
    const Plane input = s.input(0);
    const u32 value = threadIdx.x;
    if (value < 256) counts[value] = 0;
    __syncthreads();

    // Aligned words, of which the first and the last in a row may be partly another tile's.
    const int left = blockIdx.x * WIDTH, WORDS = WIDTH % 4 == 0 ? WIDTH / 4 : WIDTH / 4 + 2;
#pragma unroll 4
    for (int at = threadIdx.x; at < WORDS * HEIGHT; at += THREADS) {
        const int first = (left / 4 + at % WORDS) * 4, y = blockIdx.y * HEIGHT + at / WORDS;
        const u8* row = input.row<const u8>(y < input.rows ? y : 2 * (input.rows - 1) - y);
        const u32 word = first < input.bytes ? __ldg((const u32*)(row + first)) : 0;
#pragma unroll
        for (int byte = 0, x = first; byte < 4; byte++, x++) {
            const bool is_inside = ACROSS * WIDTH == input.bytes || x < input.bytes;
            if (WIDTH % 4 != 0 && (u32)(x - left) >= WIDTH) continue;
            atomicAdd(counts + (is_inside ? word >> 8 * byte & 255 : row[2 * (input.bytes - 1) - x]), 1);
        }
    }
    __syncthreads();

    const u32 count = value < 256 ? counts[value] : 0;
    u32 clipped, all;
    running_total(count - min(count, LIMIT), &clipped);
    const u32 rest = clipped % 256, step = 256 / max(rest, 1u);
    const u32 up_to = running_total(min(count, LIMIT) + clipped / 256 + (value % step == 0 && value / step < rest), &all);
    const int entry = __float2int_rn((float)up_to * (255.0f / (float)(WIDTH * HEIGHT)));
    if (value < 256) s.output().row<u8>(blockIdx.y)[256 * blockIdx.x + value] = min(entry, 255);
}
