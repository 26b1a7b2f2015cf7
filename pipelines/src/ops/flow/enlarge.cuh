// A thread gives two pixels.

INLINE Split taps(int at) {
    const int halves = max(2 * at + 1 - SHRINK, 0);
    return {halves / (2 * SHRINK), (float)(halves % (2 * SHRINK)) / (2 * SHRINK)};
}

INLINE float2 move_of(const Plane field, int pixel) {
    if (pixel >= COLUMNS * ROWS) return make_float2(0.0f, 0.0f);
    const Split x = taps(pixel % COLUMNS), y = taps(pixel / COLUMNS);
    const float *above = field.row<const float>(y.whole), *below = field.row<const float>(min(y.whole + 1, HEIGHT - 1));
    const auto down = [&](int at) { return (__ldg(above + at) + (__ldg(below + at) - __ldg(above + at)) * y.share) * SHRINK; };
    const auto across = [&](int part) {
        const float left = down(part + x.whole);
        return pixel % COLUMNS < SHRINK / 2 ? left : left + (down(part + min(x.whole + 1, WIDTH - 1)) - left) * x.share;
    };
    return make_float2(across(0), across(WIDTH));
}

extern "C" __global__ void enlarge(const Surfaces s) {
    const int pair = blockIdx.x * blockDim.x + threadIdx.x, pairs = s.output().bytes / 16;
    if (pair >= pairs) return;
    const int pixel = 2 * (blockIdx.y * pairs + pair);
    const float2 first = move_of(s.input(0), pixel), second = move_of(s.input(0), pixel + 1);
    s.output().row<float4>(blockIdx.y)[pair] = make_float4(first.x, first.y, second.x, second.y);
}
