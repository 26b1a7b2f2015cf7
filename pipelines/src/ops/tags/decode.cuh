// Each eight threads of a warp read all cells, and then the warp shares the codes.

struct Reading {
    // Of the turned code, or -1.
    int index, errors;
    float margin;
};

INLINE Reading decode(const Plane gray, const Quad& quad, const u64* codes, int max_errors) {
    const Reading none = {-1, 0, 0.0f};
    const int lane = threadIdx.x % 8;
    float m[8];
    homography(quad, m);
    const auto cell = [&](float x, float y) {
        const float u = x / (SIDE + 2) + 0.5f, v = y / (SIDE + 2) + 0.5f, w = u * m[6] + v * m[7] + 1.0f;
        return level_at(gray, (u * m[0] + v * m[1] + m[2]) / w, (u * m[3] + v * m[4] + m[5]) / w);
    };
    const float along = ((float)lane - 3.5f) * ((float)(SIDE + 1) / 7.0f);
    float rings[4][2], sum = 0.0f, contrast = 0.0f, squares = 0.0f, tilt_x = 0.0f, tilt_y = 0.0f;
#pragma unroll
    for (int at = 0; at < 8; at++) {
        const int index = at / 2, colour = at % 2;
        const float out = (float)(SIDE + 1 + 2 * colour) * (index < 2 ? -0.5f : 0.5f);
        const float x = index % 2 == 0 ? along : out, y = index % 2 == 0 ? out : along;
        const float level = rings[index][colour] = cell(x, y);
        sum += level;
        squares += x * x;
        tilt_x += level * x;
        tilt_y += level * y;
        if (colour == 1) contrast += level - rings[index][0];
    }
    contrast = total(contrast) / 32.0f;
    int faults = 0;
    for (int index = 0; index < 4; index++) faults += __popc(__ballot_sync(ALL, rings[index][1] - rings[index][0] < contrast * FAINT) & 255);
    if (contrast < LEAST_CONTRAST || faults > MOST_FAULTS) return none;
    const float middle = total(sum) / 64.0f;
    squares = total(squares);
    tilt_x = total(tilt_x) / squares;
    tilt_y = total(tilt_y) / squares;

    const float x = (float)lane - (SIDE - 1) / 2.0f;
    float rows[SIDE + 2] = {}, whites = 0.0f, blacks = 0.0f;
#pragma unroll
    for (int row = 0; row < SIDE; row++) {
        const float y = (float)row - (SIDE - 1) / 2.0f;
        rows[row + 1] = lane < SIDE ? cell(x, y) - (x * tilt_x + y * tilt_y + middle) : 0.0f;
    }
    u64 code = 0;
    int unclear = 0;
#pragma unroll
    for (int row = 1; row <= SIDE; row++) {
        const float beside = __shfl_sync(ALL, rows[row], (lane + 1) % 8) + __shfl_sync(ALL, rows[row], (lane + 7) % 8);
        const float sharp = lane < SIDE ? rows[row] + (rows[row] * 4.0f - (rows[row - 1] + rows[row + 1] + beside)) * SHARPENING : 0.0f;
        code = code << SIDE | __brev(__ballot_sync(ALL, sharp > 0.0f)) >> (32 - SIDE);
        unclear += __popc(__ballot_sync(ALL, lane < SIDE && fabsf(sharp) < contrast * UNCLEAR) & 255);
        whites += fmaxf(sharp, 0.0f);
        blacks -= fminf(sharp, 0.0f);
    }
    if (unclear > max_errors) return none;
    int index = CODES;
#pragma unroll 8
    for (int other = threadIdx.x % 32; other < CODES; other += 32) {
        if (__popcll(code ^ __ldg(codes + other)) <= max_errors) index = min(index, other);
    }
    for (int step = 16; step > 0; step /= 2) index = min(index, __shfl_xor_sync(ALL, index, step));
    if (index == CODES) return none;
    const int count = __popcll(code);
    const float margin = fminf(total(whites) / (float)max(count, 1), total(blacks) / (float)max(SIDE * SIDE - count, 1));
    return {index, __popcll(code ^ codes[index]), margin};
}
