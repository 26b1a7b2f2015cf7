// Eight threads take a patch, each a column of it.

const int GUESSES = 5;
const float AREA = PATCH * PATCH;

INLINE float2 guess(const Surfaces& s, int column, int row, int index) {
    const int across = GUESS_STEP * ((index == 2) - (index == 1)), down = GUESS_STEP * ((index == 4) - (index == 3));
    if (GUESS_STEP == 0) return make_float2(0.0f, 0.0f);
    if (COARSER_WIDTH == 0) return s.input(2).row<const float2>(within(row + down, DOWN))[within(column + across, ACROSS)];
    const float* field = s.input(2).row<const float>(within(2 * row + 2 + down, COARSER_HEIGHT)) + within(2 * column + 2 + across, COARSER_WIDTH);
    return make_float2(2.0f * field[0], 2.0f * field[COARSER_WIDTH]);
}

extern "C" __global__ void search(const Surfaces s) {
    const int column = (blockIdx.x * blockDim.x + threadIdx.x) / PATCH, row = blockIdx.y, lane = threadIdx.x % PATCH;
    if (column >= ACROSS) return;
    const Plane last = s.input(0), now = s.input(1);
    const int left = column * STRIDE, top = row * STRIDE;
    float2 guesses[GUESSES];
#pragma unroll
    for (int index = 0; index < GUESSES; index++) guesses[index] = guess(s, column, row, index);
    float pixels[PATCH], dx[PATCH], dy[PATCH], sum_x = 0.0f, sum_y = 0.0f;
#pragma unroll
    for (int y = 0; y < PATCH; y++) {
        pixels[y] = pixel(last, left + lane, top + y);
        dx[y] = (pixel(last, left + lane + 1, top + y) - pixel(last, left + lane - 1, top + y)) * 0.5f;
        dy[y] = (pixel(last, left + lane, top + y + 1) - pixel(last, left + lane, top + y - 1)) * 0.5f;
        sum_x += dx[y];
        sum_y += dy[y];
    }
    const float mean_x = total(sum_x) / AREA, mean_y = total(sum_y) / AREA;
    float xx = 0.0f, xy = 0.0f, yy = 0.0f;
#pragma unroll
    for (int y = 0; y < PATCH; y++) {
        dx[y] -= mean_x;
        dy[y] -= mean_y;
        xx += dx[y] * dx[y];
        xy += dx[y] * dy[y];
        yy += dy[y] * dy[y];
    }
    xx = total(xx) + DAMPING;
    xy = total(xy);
    yy = total(yy) + DAMPING;
    const float scale = 1.0f / fmaxf(xx * yy - xy * xy, DAMPING);
    const float inverse[3] = {yy * scale, xy * scale, xx * scale};

    float least = __int_as_float(0x7f800000);
    float2 best = make_float2(least, least), step = make_float2(0.0f, 0.0f);
#pragma unroll
    for (int attempt = 0; attempt < GUESSES + STEPS; attempt++) {
        const bool is_guess = attempt < GUESSES;
        const float2 moved = is_guess ? guesses[attempt % GUESSES] : make_float2(best.x + step.x, best.y + step.y);
        if (fabsf(moved.x - best.x) + fabsf(moved.y - best.y) > SETTLED) {
            const Split x = split((float)left + moved.x, WIDTH), y = split((float)top + moved.y, HEIGHT);
            float sum = 0.0f, squares = 0.0f, across = 0.0f, down = 0.0f;
#pragma unroll
            for (int line = 0; line < PATCH; line++) {
                const float error = between(now, x, y, lane, line) - pixels[line];
                sum += error;
                squares += error * error;
                across += error * dx[line];
                down += error * dy[line];
            }
            sum = total(sum);
            across = total(across);
            down = total(down);
            const float cost = total(squares) - sum * sum / AREA;
            if (cost < least) {
                least = cost;
                best = moved;
                step = make_float2(inverse[1] * down - inverse[0] * across, inverse[1] * across - inverse[2] * down);
                continue;
            }
        }
        if (!is_guess) break;
    }
    if (lane == 0) s.output().row<float2>(row)[column] = best;
}
