// The workspace holds the speed of a full colour, twice, and then the hues.
extern "C" __global__ void wheel(const Surfaces s) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, pixel = blockIdx.y * WIDTH + x, across = s.input(0).bytes / 8;
    if (x >= WIDTH) return;
    const float2* table = (const float2*)s.workspace;
    const float2 move = s.input(0).row<const float2>(pixel / across)[pixel % across];
    const float speed = sqrtf(move.x * move.x + move.y * move.y), scale = 170.0f / fmaxf(speed, table[0].x);
    for (int channel = 0; channel < 3; channel++) {
        const float2 hue = table[1 + channel];
        const float level = 255.5f - (speed - move.x * hue.x - move.y * hue.y) * scale;
        s.output().row<u8>(blockIdx.y)[3 * x + channel] = level > 0.0f ? (int)fminf(level, 255.0f) : 0;
    }
}
