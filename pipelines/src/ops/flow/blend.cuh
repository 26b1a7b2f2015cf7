extern "C" __global__ void blend(const Surfaces s) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= WIDTH) return;
    const float own = pixel(s.input(0), x, y);
    float u = 0.0f, v = 0.0f, weights = 0.0f;
#pragma unroll
    for (int patch = 0; patch < 4; patch++) {
        // Of the two columns, the even one is first.
        const int row = y / STRIDE - 1 + patch / 2, column = x / STRIDE - ((x / STRIDE ^ patch) & 1);
        const float2 moved = s.input(2).row<const float2>(within(row, DOWN))[within(column, ACROSS)];
        const Split across = split((float)(column * STRIDE) + moved.x, WIDTH), down = split((float)(row * STRIDE) + moved.y, HEIGHT);
        const float error = between(s.input(1), across, down, x - column * STRIDE, y - row * STRIDE) - own;
        const float weight = 1.0f / fmaxf(fabsf(error), LEAST_ERROR);
        if (row != within(row, DOWN) || column != within(column, ACROSS)) continue;
        u += weight * moved.x;
        v += weight * moved.y;
        weights += weight;
    }
    u /= weights;
    v /= weights;
    float* field = s.output().row<float>(y) + x;
    field[2 * WIDTH] = between(s.input(1), split((float)x + u, WIDTH), split((float)y + v, HEIGHT), 0, 0);
    field[0] = u;
    field[WIDTH] = v;
}
