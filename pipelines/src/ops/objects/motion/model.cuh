// As model.rs. A thread takes four samples of each component, and a row's models lie field by field.

struct Rule {
    short threshold, history;
};

enum { MODES = 3, NOISIEST = 12 << 7, SPREADS = 5 };

struct __align__(8) Four {
    short lanes[4];
};

__device__ __forceinline__ bool judge(Four* fields, int lane, int sample, Rule rule) {
    const int value = sample << 7, spread = fields[2 * MODES].lanes[lane], limit = max(spread, (int)rule.threshold);
    int total = 0, best = 0, lightest = 1 << 30;
#pragma unroll
    for (int mode = 0; mode < MODES; mode++) {
        const int weight = fields[MODES + mode].lanes[lane], rank = 4 * weight + mode;
        total += weight;
        best = max(best, abs(value - fields[mode].lanes[lane]) > limit ? 0 : rank);
        lightest = min(lightest, rank);
    }
    const int weight = best >> 2, chosen = (weight == 0 ? lightest : best) & 3;
#pragma unroll
    for (int mode = 0; mode < MODES; mode++) {
        int own = fields[MODES + mode].lanes[lane];
        if (mode == chosen) {
            const int miss = value - fields[mode].lanes[lane];
            fields[mode].lanes[lane] += weight == 0 ? miss : (miss + 16) >> 5;
            if (weight != 0) fields[2 * MODES].lanes[lane] += (min(abs(miss), NOISIEST) * SPREADS - spread) >> 5;
            own = total == 0 ? rule.history / 2 : weight + 1;
        }
        fields[MODES + mode].lanes[lane] = total > rule.history ? own - (own >> 3) : own;
    }
    return total > 8 * weight;
}

extern "C" __global__ void motion(const Surfaces s) {
    const Plane mask = s.output();
    const int across = (mask.bytes + 15) / 16 * 4, at = blockIdx.x * blockDim.x + threadIdx.x;
    const int x = at % across * 4, y = at / across;
    if (y >= mask.rows || x >= mask.bytes) return;
    const Rule rule = *(const Rule*)s.workspace;
    const int parts[PARTS][3] = {PLANE_LANE_LANES};
    u32 marks = 0;
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
        Four* model = (Four*)s.state() + ((long long)y * PARTS + part) * (2 * MODES + 1) * across + x / 4;
        const u8* row = s.input(0, parts[part][0]).row<u8>(y) + parts[part][1];
        Four fields[2 * MODES + 1];
#pragma unroll
        for (int field = 0; field <= 2 * MODES; field++) fields[field] = model[field * across];
#pragma unroll
        for (int lane = 0; lane < 4; lane++) {
            const int sample = row[min(x + lane, mask.bytes - 1) * parts[part][2]];
            marks |= judge(fields, lane, sample, rule) ? 255u << 8 * lane : 0;
        }
#pragma unroll
        for (int field = 0; field <= 2 * MODES; field++) model[field * across] = fields[field];
    }
    if (HAS_HALF) marks |= __byte_perm(s.input(1).row<u16>(y / 2)[x / 4], 0, 0x1100);
    if (mask.pitch % 4 == 0 && x + 4 <= mask.bytes) {
        mask.row<u32>(y)[x / 4] = marks;
        return;
    }
    for (int lane = 0; lane < 4 && x + lane < mask.bytes; lane++) mask.row<u8>(y)[x + lane] = marks >> 8 * lane;
}
