// As `lens.rs`.

INLINE bool project(const float* matrix, float x, float y, float z, float2& point) {
    const auto row = [&](int at) { return matrix[3 * at] * x + matrix[3 * at + 1] * y + matrix[3 * at + 2] * z; };
    point = make_float2(row(0) / row(2), row(1) / row(2));
    return row(2) > 0;
}

INLINE float series(float square, int first) {
    float rest = 1;
    for (int at = 18 + first; at > 0; at -= 2) rest = 1.0f - square / (float)(at * (at + 1)) * rest;
    return rest;
}

INLINE float2 bend(float x, float y) {
    enum { K1, K2, P1, P2, K3, K4, K5, K6, S1, S2, S3, S4, K8 };
    const float *t = TERMS, r2 = x * x + y * y;
    const float radial = (1.0f + r2 * (t[K1] + r2 * (t[K2] + r2 * (t[K3] + r2 * t[K8])))) / (1.0f + r2 * (t[K4] + r2 * (t[K5] + r2 * t[K6])));
    return make_float2(x * radial + 2.0f * t[P1] * x * y + t[P2] * (r2 + 2.0f * x * x) + r2 * (t[S1] + r2 * t[S2]),
                       y * radial + t[P1] * (r2 + 2.0f * y * y) + 2.0f * t[P2] * x * y + r2 * (t[S3] + r2 * t[S4]));
}

INLINE bool straighten(float2 bent, float& x, float& y) {
    x = bent.x, y = bent.y;
#pragma unroll 1
    for (int step = 0; step < MOST_STEPS; step++) {
        const float2 at = bend(x, y), right = bend(x + NUDGE, y), below = bend(x, y + NUDGE);
        const float a = right.x - at.x, b = below.x - at.x, c = right.y - at.y, d = below.y - at.y;
        const float u = bent.x - at.x, v = bent.y - at.y, determinant = a * d - b * c;
        if (!(determinant > 0 && a + d > 0)) return false;
        const float scale = NUDGE / determinant;
        x += (d * u - b * v) * scale, y += (a * v - c * u) * scale;
        if (fabsf(u) + fabsf(v) <= NEAR * (1.0f + fabsf(x) + fabsf(y))) return true;
    }
    return false;
}

INLINE float2 undistort(float2 point) {
    const float2 nowhere = make_float2(__uint_as_float(0x7fc00000), __uint_as_float(0x7fc00000));
    float x, y;
    if (!project(HOMOGRAPHIES, point.x, point.y, 1, point) || !straighten(point, x, y)) return nowhere;
    const float square = x * x + y * y, length = IS_FISHEYE ? series(square, 2) : 1, depth = IS_FISHEYE ? series(square, 1) : 1;
    const bool is_seen = project(HOMOGRAPHIES + 9, x * length, y * length, depth, point) && (!IS_FISHEYE || square < 9);
    return is_seen && isfinite(point.x + point.y) ? point : nowhere;
}

