// A block takes a square, and a thread one of its pixels. The workspace holds the weight of moving alike.

const int INNER = SIDE - 2 * RIM, CELLS = SIDE * (SIDE + 2);

// Of both parts of a plane: across, and then down.
INLINE float4 slopes_of(const float2* cell) {
    const float2 left = cell[-1], right = cell[1], above = cell[-SIDE], below = cell[SIDE];
    return make_float4((right.x - left.x) * 0.5f, (below.x - above.x) * 0.5f, (right.y - left.y) * 0.5f, (below.y - above.y) * 0.5f);
}

extern "C" __global__ void __launch_bounds__(SIDE * SIDE) refine(const Surfaces s) {
    __shared__ float2 planes[4][CELLS];
    const int column = threadIdx.x % SIDE, row = threadIdx.x / SIDE, at = SIDE + threadIdx.x;
    const int x = blockIdx.x * INNER - RIM + column, y = blockIdx.y * INNER - RIM + row;
    float2 *moves[2] = {planes[0] + at, planes[1] + at}, *frames = planes[2] + at, *slopes = planes[3] + at, *bonds = frames;
    if (row < 8) planes[row / 2][row % 2 * (CELLS - SIDE) + column] = make_float2(0.0f, 0.0f);

    const float* field = s.input(1).row<const float>(within(y, HEIGHT)) + within(x, WIDTH);
    const float last = pixel(s.input(0), x, y), pulled = field[2 * WIDTH];
    float2 own[2] = {make_float2(field[0], field[WIDTH]), make_float2(field[0], field[WIDTH])};
    *moves[0] = own[0];
    *frames = make_float2((last + pulled) * 0.5f, pulled - last);
    __syncthreads();
    const float4 first = slopes_of(frames);
    *slopes = make_float2(first.x, first.y);
    __syncthreads();
    const float4 second = slopes_of(slopes);
    const float to_x = (float)x + own[0].x, to_y = (float)y + own[0].y;
    const bool counts = min(column, row) >= 2 && max(column, row) < SIDE - 2 && x == within(x, WIDTH) && y == within(y, HEIGHT) &&
                        fminf(to_x, to_y) >= 0.0f && to_x <= WIDTH - 1 && to_y <= HEIGHT - 1;
    float3 lines[3] = {{first.x, first.y, pulled - last}, {second.x, second.y, first.z}, {second.z, second.w, first.w}};
    for (float3& line : lines) {
        const float scale = (counts ? 1.0f : 0.0f) / sqrtf(line.x * line.x + line.y * line.y + LEAST_SLOPE);
        line = make_float3(line.x * scale, line.y * scale, (line.z - line.x * own[0].x - line.y * own[0].y) * scale);
    }
    const float looseness = (first.x * first.x + first.y * first.y) * EDGE + 1.0f;
    const bool has_next = column < SIDE - 1, has_below = row < SIDE - 1;

    for (int round = 0; round < ROUNDS; round++) {
        const float2 next = has_next ? moves[0][1] : own[0], below = has_below ? moves[0][SIDE] : own[0];
        float changes = LEAST_CHANGE;
        changes += (next.x - own[0].x) * (next.x - own[0].x) + (below.x - own[0].x) * (below.x - own[0].x);
        changes += (next.y - own[0].y) * (next.y - own[0].y) + (below.y - own[0].y) * (below.y - own[0].y);
        const float bond = *(const float*)s.workspace / sqrtf(changes * looseness);
        const float right = has_next ? bond : 0.0f, down = has_below ? bond : 0.0f;
        *bonds = make_float2(right, down);
        __syncthreads();
        const float left = bonds[-1].x, up = bonds[-SIDE].y, all = right + left + down + up;
        float squares[3];
        for (int index = 0; index < 3; index++) {
            const float miss = lines[index].x * own[0].x + lines[index].y * own[0].y + lines[index].z;
            squares[index] = miss * miss;
        }
        const float of_brightness = 1.0f / sqrtf(squares[0] + LEAST_MISS), of_slopes = 1.0f / sqrtf(squares[1] + squares[2] + LEAST_MISS);
        float xx = all, xy = 0.0f, yy = all, offset_x = 0.0f, offset_y = 0.0f;
        for (int index = 0; index < 3; index++) {
            const float3 line = lines[index];
            const float weight = index == 0 ? of_brightness : of_slopes, a = weight * line.x, b = weight * line.y;
            xx += a * line.x;
            xy += a * line.y;
            yy += b * line.y;
            offset_x += a * line.z;
            offset_y += b * line.z;
        }
        const float scale = 1.0f / fmaxf(xx * yy - xy * xy, all * all);
#pragma unroll
        for (int sweep = 0; sweep < SWEEPS; sweep++) {
            const float2* from = moves[sweep % 2];
            const float2 east = from[1], west = from[-1], south = from[SIDE], north = from[-SIDE];
            const float u = right * east.x + left * west.x + (down * south.x + up * north.x) - offset_x;
            const float v = right * east.y + left * west.y + (down * south.y + up * north.y) - offset_y;
            float2& earlier = own[1 - sweep % 2];
            earlier.x += (yy * scale * u - xy * scale * v - earlier.x) * OVERSHOOT;
            earlier.y += (xx * scale * v - xy * scale * u - earlier.y) * OVERSHOOT;
            *moves[1 - sweep % 2] = earlier;
            __syncthreads();
        }
    }
    if (min(column, row) < RIM || max(column, row) >= SIDE - RIM || x >= WIDTH || y >= HEIGHT) return;
    s.output().row<float>(y)[x] = own[0].x;
    s.output().row<float>(y)[WIDTH + x] = own[0].y;
}
