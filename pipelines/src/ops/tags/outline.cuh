// A warp takes an outline.

INLINE int cross(short2 a, short2 b, short2 c) { return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x); }

// The first pixel that has the greatest measure.
template <typename Measure>
INLINE short2 farthest(const short2* outline, int steps, Measure measure) {
    long long best = -(1ll << 62);
    for (int step = threadIdx.x % 32; step < steps; step += 32) best = max(best, measure(outline[step]) * (1ll << 32) + (u32)~step);
    for (int step = 16; step > 0; step /= 2) best = max(best, __shfl_xor_sync(ALL, best, step));
    return outline[~(u32)best];
}

INLINE bool corners(const short2* outline, int steps, Quad& quad) {
    const auto farthest_from = [&](short2 from) {
        return farthest(outline, steps, [&](short2 to) { return (to.x - from.x) * (to.x - from.x) + (to.y - from.y) * (to.y - from.y); });
    };
    const short2 first = farthest_from(outline[0]), second = farthest_from(first);
    const short2 c = farthest(outline, steps, [&](short2 pixel) { return abs(cross(first, second, pixel)); });
    const bool is_clockwise = cross(first, second, c) > 0;
    const short2 a = is_clockwise ? first : second, b = is_clockwise ? second : first;
    const auto outside = [&](short2 pixel) { return max(max(cross(b, a, pixel), cross(c, b, pixel)), cross(a, c, pixel)); };
    const short2 d = farthest(outline, steps, outside);
    const int triangle = cross(a, b, c), added = outside(d), side = added == cross(b, a, d) ? 0 : added == cross(c, b, d) ? 1 : 2;
    const short2 order[4] = {a, side == 0 ? d : b, side == 0 ? b : side == 1 ? d : c, side == 2 ? d : c};
    for (int corner = 0; corner < 4; corner++) quad.corners[corner] = make_float2(order[corner].x, order[corner].y);
    return triangle + added >= 2 * LEAST_AREA && added >= triangle / 4;
}
