// A block takes the census of a tile of the left picture, or of the right.
extern "C" __global__ void __launch_bounds__(THREADS) census(const Surfaces s) {
    const int LEFT_TILES = (COLUMNS + TILE_WIDTH - 1) / TILE_WIDTH, SIDE = 2 * REACH + 1;
    const int ACROSS = TILE_WIDTH + 2 * REACH, DOWN = TILE_HEIGHT + 2 * REACH, EACH = TILE_WIDTH * TILE_HEIGHT / THREADS;
    __shared__ int window[DOWN][ACROSS];
    Workspace& w = workspace(s);
    const bool is_left = blockIdx.x < LEFT_TILES;
    const int first = (blockIdx.x - (is_left ? 0 : LEFT_TILES)) * TILE_WIDTH, top = blockIdx.y * TILE_HEIGHT;
    const int shift = is_left ? 0 : DEPTH + MINIMUM;
    const Plane picture = is_left ? s.input(0) : s.input(1);
    UNROLL for (int done = 0; done < ACROSS * DOWN; done += THREADS) {
        int cell = min(done + (int)threadIdx.x, ACROSS * DOWN - 1), row = cell / ACROSS, column = cell % ACROSS;
        int x = min(max(first - shift + column - REACH, 0), WIDTH - 1), y = min(max(top + row - REACH, 0), HEIGHT - 1);
        int pixel = picture.row<u8>(y)[x];
        if (done + threadIdx.x < ACROSS * DOWN) window[row][column] = pixel;
    }
    __syncthreads();

    const int column = threadIdx.x % TILE_WIDTH, x = first + column;
    const bool is_inside = (u32)(x - shift) < WIDTH;
    if (x >= (is_left ? COLUMNS : DEPTH + COLUMNS)) return;
    UNROLL for (int i = 0; i < EACH; i++) {
        const int row = threadIdx.x / TILE_WIDTH * EACH + i, y = top + row, center = window[row + REACH][column + REACH];
        if (y >= HEIGHT) return;
        u32 bits = 0, texture = 0;
        UNROLL for (int at = 1; at < SIDE * SIDE; at += 2) {
            int difference = window[row + at / SIDE][column + at % SIDE] - center;
            bits = __funnelshift_l(difference, bits, 1);
            texture |= difference;
        }
        if (!is_left) {
            w.right[y][x / 4].words[x % 4] = is_inside ? bits : 0;
            continue;
        }
        u32 from_left = JUMPS[abs(center - window[row + REACH][column + REACH - 1])];
        u32 from_above = JUMPS[abs(center - window[row + REACH - 1][column + REACH])];
        // Past the last column the penalty is 0, so the leftward path starts there.
        w.left[y][x / 4].words[x % 4] = is_inside ? bits | from_left << 24 | (u32)(texture != 0) << 31 : 0;
        ((u8*)w.from_above[y])[x] = from_above | ((texture | center) != 0) << 7;
        w.claims[y][x] = 0xffff;
    }
}

