// A thread takes one sample of each plane. `FILL` is negative where the border replicates.
template <int PLANE, int LANES, int CELL_X, int CELL_Y, int WIDTH, int HEIGHT, int COLUMNS, int ROWS, long long FILL>
INLINE void warp_plane(const Surfaces& s, const float* m) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
    if (column >= COLUMNS || row >= ROWS) return;
    const float cell[2] = {CELL_X, CELL_Y}, middle[2] = {(CELL_X - 1) / 2.0f, (CELL_Y - 1) / 2.0f};
    const float x = (float)column * cell[0] + middle[0], y = (float)row * cell[1] + middle[1];
    const float scale = 1.0f / (m[6] * x + (m[7] * y + m[8]));
    int places[2];
    for (int axis = 0; axis < 2; axis++) {
        const float place = ((m[3 * axis] * x + (m[3 * axis + 1] * y + m[3 * axis + 2])) * scale - middle[axis]) * (256.0f / cell[axis]);
        places[axis] = (int)floorf((place > -FAR ? fminf(place, FAR) : -FAR) + 0.5f);
        if (IS_NEAREST) places[axis] = (places[axis] + 128) & ~255;
    }
    for (int lane = 0; lane < LANES; lane++) {
        u32 taps[4];
        for (int tap = 0; tap < 4; tap++) {
            const int at_x = (places[0] >> 8) + tap % 2, at_y = (places[1] >> 8) + tap / 2;
            const int in_x = min(max(at_x, 0), WIDTH - 1), in_y = min(max(at_y, 0), HEIGHT - 1);
            const bool is_filled = FILL >= 0 && (in_x != at_x || in_y != at_y);
            taps[tap] = is_filled ? (u32)(FILL >> 8 * lane) & 255 : s.input(0, PLANE).template row<const u8>(in_y)[in_x * LANES + lane];
        }
        s.output(PLANE).template row<u8>(row)[column * LANES + lane] =
            between(taps[0], taps[1], taps[2], taps[3], places[0] & 255, places[1] & 255);
    }
}

extern "C" __global__ void warp(const Surfaces s) {
    __shared__ float given[9], m[9];
    const Plane input = s.input(1);
    const int entry = threadIdx.x;
    if (entry < 9 && CELL < 0) given[entry] = input.row<const float>(entry / 3)[entry % 3];
    if (entry < 9 && CELL >= 0) {
        given[entry] = input.row<const float>(0)[0] < 1.0f ? entry % 4 == 0 : input.row<const float>(1)[CELL + entry];
    }
    __syncthreads();
    if (entry < 9) {
        const int r1 = (entry + 1) % 3 * 3, r2 = (entry + 2) % 3 * 3, c1 = (entry / 3 + 1) % 3, c2 = (entry / 3 + 2) % 3;
        const double cofactor = (double)given[r1 + c1] * given[r2 + c2] - (double)given[r1 + c2] * given[r2 + c1];
        m[entry] = IS_INVERSE ? given[entry] : (float)cofactor;
    }
    __syncthreads();
    PLANES
}
