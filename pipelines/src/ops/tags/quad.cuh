// A warp takes a quadrangle, and eight of its threads each edge.

struct Quad {
    float2 corners[4];

    // With no index at run time, the corners stay in registers.
    __device__ __forceinline__ float2 at(int index) const {
        return index & 2 ? (index & 1 ? corners[3] : corners[2]) : (index & 1 ? corners[1] : corners[0]);
    }

    __device__ __forceinline__ float turn(int index) const {
        const float2 a = at(index + 3), b = at(index), c = at(index + 1);
        return (b.x - a.x) * (c.y - b.y) - (b.y - a.y) * (c.x - b.x);
    }
};

INLINE float level_at(const Plane gray, float x, float y) {
    x = fminf(x > 0.0f ? x : 0.0f, WIDTH - 1);
    y = fminf(y > 0.0f ? y : 0.0f, HEIGHT - 1);
    const int left = min((int)x, WIDTH - 2), top = min((int)y, HEIGHT - 2);
    const u8* taps = gray.row<const u8>(top) + left;
    const float a = taps[0], b = taps[1], c = taps[gray.pitch], d = taps[gray.pitch + 1], across = x - (float)left;
    const float above = a + (b - a) * across;
    return above + (c + (d - c) * across - above) * (y - (float)top);
}

// Leaves `quad` as it is unless the fitted edges make a convex one.
template <int ROUNDS>
__device__ bool fit(const Plane gray, Quad& quad, float shift) {
    const int index = threadIdx.x % 32 / 8;
    const float2 from = quad.at(index), to = quad.at(index + 1), along = make_float2(to.x - from.x, to.y - from.y);
    const float length = sqrtf(along.x * along.x + along.y * along.y);
    const float2 outward = make_float2(along.y / length, -along.x / length);
    const float cell = fminf(quad.turn(index), quad.turn(index + 1)) / length / (SIDE + 2);
    const float step = fminf(fmaxf(cell * STEP_OF_CELL, LEAST_STEP), MOST_STEP);
    const float span = fminf(fmaxf(1.0f - 2.0f * CORNER / length, 0.5f), 0.9f);
    float sums[5] = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const float place = (((float)(threadIdx.x % 8 + 8 * round) + 0.5f) / (8 * ROUNDS) - 0.5f) * span;
        const float x = (place + 0.5f) * along.x + from.x, y = (place + 0.5f) * along.y + from.y;
        float last = 0.0f, weight = 0.0f, moment = 0.0f;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const float offset = ((float)tap - (TAPS - 1) / 2.0f) * step + shift;
            const float level = level_at(gray, x + offset * outward.x, y + offset * outward.y);
            const float rise = tap == 0 ? 0.0f : fmaxf(level - last, 0.0f);
            weight += rise * rise;
            moment += rise * rise * (offset - step / 2.0f);
            last = level;
        }
        sums[0] += weight;
        sums[1] += weight * place;
        sums[2] += weight * place * place;
        sums[3] += moment;
        sums[4] += moment * place;
    }
    const float weight = total(sums[0]), first = total(sums[1]), second = total(sums[2]), moment = total(sums[3]), mixed = total(sums[4]);
    const float spread = weight * second - first * first;
    const float slope = (weight * mixed - first * moment) / spread, offset = (moment - slope * first) / weight;
    const float2 c = make_float2(from.x + (offset - slope / 2.0f) * outward.x, from.y + (offset - slope / 2.0f) * outward.y);
    const float2 d = make_float2(to.x + (offset + slope / 2.0f) * outward.x, to.y + (offset + slope / 2.0f) * outward.y);
    const auto of_edge = [](float2 point, int edge) {
        return make_float2(__shfl_sync(ALL, point.x, edge % 4 * 8), __shfl_sync(ALL, point.y, edge % 4 * 8));
    };
    const float2 a = of_edge(c, index + 3), b = of_edge(d, index + 3);
    const float2 before = make_float2(b.x - a.x, b.y - a.y), own = make_float2(d.x - c.x, d.y - c.y);
    const float share = ((c.x - b.x) * own.y - (c.y - b.y) * own.x) / (before.x * own.y - before.y * own.x);
    const float2 corner = make_float2(b.x + share * before.x, b.y + share * before.y);
    const Quad fitted = {{of_edge(corner, 0), of_edge(corner, 1), of_edge(corner, 2), of_edge(corner, 3)}};
    const bool is_convex = __all_sync(ALL, spread > 0.0f && fitted.turn(index) > 1.0f && fitted.turn(index) < 1e9f);
    if (is_convex) quad = fitted;
    return is_convex;
}

// From the unit square, row by row, less the last entry.
INLINE void homography(const Quad& quad, float* m) {
    const float2 a = quad.corners[0], b = quad.corners[1], c = quad.corners[2], d = quad.corners[3];
    const float2 skew = make_float2(a.x - b.x + c.x - d.x, a.y - b.y + c.y - d.y);
    const float2 u = make_float2(b.x - c.x, b.y - c.y), v = make_float2(d.x - c.x, d.y - c.y);
    const float area = u.x * v.y - u.y * v.x;
    const float g = (skew.x * v.y - skew.y * v.x) / area, h = (u.x * skew.y - u.y * skew.x) / area;
    const float entries[8] = {b.x - a.x + g * b.x, d.x - a.x + h * d.x, a.x, b.y - a.y + g * b.y, d.y - a.y + h * d.y, a.y, g, h};
    for (int entry = 0; entry < 8; entry++) m[entry] = entries[entry];
}
