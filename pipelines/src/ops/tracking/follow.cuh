// `flow.rs`, with a warp for each track. A lane has one column of the window, or a part of one.

typedef long long i64;

const int COLUMNS = WINDOW <= 8 ? 8 : WINDOW <= 16 ? 16 : 32, BANDS = 32 / COLUMNS, ROWS = (WINDOW + BANDS - 1) / BANDS;

INLINE int over_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0u, value);
#else
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
#endif
}

// The columns and rows of a window that count.
struct Part {
    int left, top, right, bottom;

    __device__ Part inside(Level level, int2 origin, int margin) const {
        const int x = origin.x >> 8, y = origin.y >> 8;
        return {max(left, margin - x), max(top, margin - y), min(right, level.width - 1 - margin - x),
                min(bottom, level.height - 1 - margin - y)};
    }
};

// A lane's pixels and a MARGIN around them, in sixteenths of a grey level. Those outside the level do not count, so
// they are read from anywhere inside it.
template <int MARGIN>
INLINE void sample(Plane picture, Level level, int2 origin, int (&values)[ROWS + 2 * MARGIN][1 + 2 * MARGIN]) {
    const int lane = threadIdx.x % 32, right = origin.x & 255, down = origin.y & 255, both = (right * down + 128) >> 8;
    const int x = max(min((origin.x >> 8) + lane % COLUMNS - MARGIN, level.width - 1), 0);
    const int top = (origin.y >> 8) + lane / COLUMNS * ROWS - MARGIN;
    const u8* column = picture.row<const u8>(level.y) + level.x + x;
    int above[1 + 2 * MARGIN];
#pragma unroll
    for (int y = 0; y <= ROWS + 2 * MARGIN; y++) {
        const u8* row = column + max(min(top + y, level.height - 1), 0) * (int)picture.pitch;
#pragma unroll
        for (int at = 0; at <= 2 * MARGIN; at++) {
            const int first = __ldg(row + at), second = __ldg(row + at + 1);
            if (y > 0) values[y - 1][at] = (above[at] + first * (down - both) + second * both) >> 4;
            above[at] = first * (PIXEL - right - down + both) + second * (right - both) + 8;
        }
    }
}

INLINE float centred(int pixels, int product, i64 means) { return (float)((i64)pixels * product - means); }

// The window around a point in the picture that it comes from. Pixels that do not count have zeros.
struct Template {
    int values[ROWS], slopes[ROWS][2], counted[ROWS];
    int pixels, slope_sums[2], wanted[3];
    float inverse[3];

    // False if `part` is too small or too plain to follow.
    __device__ __forceinline__ bool take(Plane from, Level level, int2 origin, Part part) {
        if (min(part.right - part.left, part.bottom - part.top) < MIN_WINDOW) return false;
        int around[ROWS + 2][3], xx = 0, xy = 0, yy = 0, xs = 0, ys = 0, x_value = 0, y_value = 0, total = 0;
        sample<1>(from, level, origin, around);
        const int column = threadIdx.x % COLUMNS, top = threadIdx.x % 32 / COLUMNS * ROWS;
        const auto rise = [&](int row) { return around[row][2] - around[row][0]; };
        const auto blur = [&](int row) { return around[row][0] + 2 * around[row][1] + around[row][2]; };
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const bool counts = column >= part.left && column < part.right && top + row >= part.top && top + row < part.bottom;
            const int x = counts ? (rise(row) + 2 * rise(row + 1) + rise(row + 2) + 16) >> 5 : 0;
            const int y = counts ? (blur(row + 2) - blur(row) + 16) >> 5 : 0, value = counts ? around[row + 1][1] : 0;
            slopes[row][0] = x, slopes[row][1] = y, values[row] = value, counted[row] = counts;
            xx += x * x, xy += x * y, yy += y * y, xs += x, ys += y;
            x_value += x * value, y_value += y * value, total += value;
        }
        pixels = (part.right - part.left) * (part.bottom - part.top);
        slope_sums[0] = xs = over_warp(xs), slope_sums[1] = ys = over_warp(ys);
        wanted[0] = over_warp(x_value), wanted[1] = over_warp(y_value), wanted[2] = over_warp(total);
        const float a = centred(pixels, over_warp(xx), (i64)xs * xs), b = centred(pixels, over_warp(xy), (i64)xs * ys);
        const float c = centred(pixels, over_warp(yy), (i64)ys * ys), least = TEXTURE * (float)(pixels * pixels);
        const float scale = (float)(PIXEL / 4) / (a * c - b * b);
        inverse[0] = c * scale, inverse[1] = -b * scale, inverse[2] = a * scale;
        return a > least && (a - least) * (c - least) > b * b;
    }

    __device__ __forceinline__ int2 step(const int (&found)[ROWS][1], float gain) const {
        int sums[3] = {};
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            sums[0] += slopes[row][0] * found[row][0], sums[1] += slopes[row][1] * found[row][0];
            sums[2] += counted[row] * found[row][0];
        }
        const int darker = wanted[2] - over_warp(sums[2]);
        const auto lack = [&](int axis) {
            return centred(pixels, -over_warp(sums[axis]), (i64)slope_sums[axis] * darker - (i64)pixels * wanted[axis]);
        };
        const auto whole = [&](float step) { return __float2int_rn(fminf(fmaxf(step * gain, -STRIDE), STRIDE)); };
        const float x = lack(0), y = lack(1);
        return make_int2(whole(inverse[0] * x + inverse[1] * y), whole(inverse[1] * x + inverse[2] * y));
    }

    __device__ __forceinline__ float likeness(const int (&found)[ROWS][1]) const {
        int a = 0, b = 0, aa = 0, ab = 0, bb = 0;
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const int own = values[row] >> 2, other = counted[row] * (found[row][0] >> 2);
            a += own, b += other, aa += own * own, ab += own * other, bb += other * other;
        }
        a = over_warp(a), b = over_warp(b);
        const float spread = centred(pixels, over_warp(aa), (i64)a * a) * centred(pixels, over_warp(bb), (i64)b * b);
        return centred(pixels, over_warp(ab), (i64)a * b) / sqrtf(fmaxf(spread, 1.0f));
    }
};

// Improves the move of the window at `origin` on one level.
INLINE bool refine(Plane from, Plane to, int index, int2 origin, int2& moved) {
    const Level level = LEVEL[index];
    Part part = Part{0, 0, WINDOW, WINDOW}.inside(level, origin, 1);
    Template own;
    int found[ROWS][1];
    int2 last = make_int2(0, 0);
    float gain = 1;
#pragma unroll 1
    for (int turn = 0; turn < (index ? COARSE_STEPS : FINE_STEPS); turn++) {
        const int2 target = make_int2(origin.x + moved.x, origin.y + moved.y);
        // Before the template, so that both wait for memory together.
        sample<0>(to, level, target, found);
        const Part visible = part.inside(level, target, 0);
        const bool is_cut = visible.left != part.left || visible.top != part.top || visible.right != part.right || visible.bottom != part.bottom;
        part = visible;
        if ((turn == 0 || is_cut) && !own.take(from, level, origin, part)) return false;
        const int2 step = own.step(found, gain);
        moved.x += step.x, moved.y += step.y;
        if (max(abs(step.x), abs(step.y)) <= (index ? COARSE_SETTLED : FINE_SETTLED)) break;
        if (2 * (step.x * last.x + step.y * last.y) < -(last.x * last.x + last.y * last.y)) {
            moved.x -= step.x / 2, moved.y -= step.y / 2, gain *= 0.5f;
        }
        last = step;
    }
    return index > 0 || own.likeness(found) >= LIKENESS;
}

// Moves `point` of `from` to where it lies in `to`, searching `levels` from a move of `moved`.
INLINE bool find(Plane from, Plane to, int2& point, int2 moved, int levels) {
    const int REACH = (WINDOW - 1) * PIXEL / 2;
#pragma unroll 1
    for (int index = levels - 1; index >= 0; index--) {
        int2 scaled = make_int2(moved.x >> index, moved.y >> index);
        if (refine(from, to, index, make_int2((point.x >> index) - REACH, (point.y >> index) - REACH), scaled)) {
            moved = make_int2(scaled.x * (1 << index), scaled.y * (1 << index));
        } else if (index == 0) {
            return false;
        }
    }
    point.x += moved.x, point.y += moved.y;
    return true;
}

INLINE float4 there_and_back(const Surfaces& s, int2 start, int2 guess, int levels) {
    const float4 lost = make_float4(0, 0, 0, 0);
    int2 point = start, there;
#pragma unroll 1
    for (int leg = 0, sign = 1; leg < 2; leg++, sign = -1) {
        // The two pyramids lie alike.
        Plane from = s.input(0), to = from;
        from.start = s.input(leg).start, to.start = s.input(1 - leg).start;
        there = point;
        if ((u32)point.x > (LEVEL[0].width - 1) * PIXEL || (u32)point.y > (LEVEL[0].height - 1) * PIXEL) return lost;
        if (!find(from, to, point, make_int2(sign * guess.x, sign * guess.y), levels)) return lost;
    }
    const i64 x = point.x - start.x, y = point.y - start.y, miss = x * x + y * y;
    if (miss > (i64)TOLERANCE * TOLERANCE) return lost;
    return make_float4((float)there.x / PIXEL, (float)there.y / PIXEL, sqrtf((float)miss) / PIXEL, 1);
}

extern "C" __global__ void __launch_bounds__(32 * WARPS, WINDOW <= 16 ? 16 / WARPS : 1) follow(const Surfaces s) {
    const int track = blockIdx.x * WARPS + threadIdx.x / 32;
    float4 move = make_float4(0, 0, 0, 0);
    if (track < (int)*s.input(2).row<const float>(0)) {
        const float* cells = s.input(2).row<const float>(track + 1);
        const int2 point = make_int2(cells[X] * PIXEL, cells[X + 1] * PIXEL), last = make_int2(cells[DX] * PIXEL, cells[DX + 1] * PIXEL);
#pragma unroll 1
        for (int attempt = 0; attempt < 3 && !is_found(move); attempt++) {
            if (attempt == 1 ? (last.x | last.y) == 0 : attempt == 2 && LEVELS <= NEAR_LEVELS) continue;
            move = there_and_back(s, point, attempt == 1 ? make_int2(0, 0) : last, attempt == 2 ? NEAR_LEVELS : LEVELS);
        }
    }
    if (threadIdx.x % 32 == 0) s.output().row<float4>(track % MOVE_ROWS)[track / MOVE_ROWS] = move;
}
