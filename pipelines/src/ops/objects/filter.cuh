// As filter.rs.

struct Rule {
    float threshold, min_size[2], max_size[2], anchor;
    int score_cell;
    u32 has_sizes, is_outside, corners, choices;
};

struct Choice {
    u32 cell;
    float value;
};

__device__ bool contains(const float* corners, u32 count, float x, float y) {
    bool is_inside = false;
    for (u32 at = 0; at < count; at++) {
        const float *start = corners + 2 * at, *end = corners + 2 * ((at + 1) % count);
        const float turn = (end[0] - start[0]) * (y - start[1]) - (end[1] - start[1]) * (x - start[0]);
        is_inside ^= (start[1] > y) != (end[1] > y) && turn * (end[1] - start[1]) > 0;
    }
    return is_inside;
}

__device__ bool keeps(const Rule& rule, const float* row) {
    const float* corners = (const float*)(&rule + 1);
    const Choice* choices = (const Choice*)(corners + 2 * rule.corners);
    if (rule.score_cell >= 0 && !(row[rule.score_cell] >= rule.threshold)) return false;
    for (u32 at = 0; at < rule.choices;) {
        bool is_chosen = false;
        for (const u32 cell = choices[at].cell; at < rule.choices && choices[at].cell == cell; at++) {
            is_chosen |= row[cell] == choices[at].value;
        }
        if (!is_chosen) return false;
    }
    for (int axis = 0; axis < 2 && rule.has_sizes; axis++) {
        const float side = row[axis + 2] - row[axis];
        if (!(side >= rule.min_size[axis] && side <= rule.max_size[axis])) return false;
    }
    if (rule.corners == 0) return true;
    const float y = fminf(row[1] + (row[3] - row[1]) * rule.anchor, row[3] - 0.01f);
    return contains(corners, rule.corners, (row[0] + row[2]) * 0.5f, y) != (bool)rule.is_outside;
}

// One block takes 256 items at a time, and each thread copies its own.
extern "C" __global__ void filter(const Surfaces s) {
    __shared__ u32 counts[8];
    const Rule& rule = *(const Rule*)s.workspace;
    const Plane items = s.input(0), list = s.output();
    const float4 header = *items.row<float4>(0);
    const u32 all = min((u32)header.x, (u32)items.rows - 1), pieces = list.bytes / 16;
    u32 listed = 0;
    for (u32 first = 1; first <= all; first += 256) {
        const u32 own = first + threadIdx.x;
        const bool is_kept = own <= all && keeps(rule, items.row<float>(own));
        const u32 kept = __ballot_sync(~0u, is_kept);
        if (threadIdx.x % 32 == 0) counts[threadIdx.x / 32] = __popc(kept);
        __syncthreads();
        u32 row = 1 + listed + __popc(kept & ((1u << threadIdx.x % 32) - 1));
        for (u32 warp = 0; warp < 8; warp++) {
            row += warp < threadIdx.x / 32 ? counts[warp] : 0;
            listed += counts[warp];
        }
        for (u32 piece = 0; is_kept && piece < pieces; piece++) list.row<uint4>(row)[piece] = items.row<uint4>(own)[piece];
        __syncthreads();
    }
    for (u32 at = (1 + listed) * pieces + threadIdx.x; at < list.rows * pieces; at += 256) {
        list.row<uint4>(at / pieces)[at % pieces] = uint4{};
    }
    for (u32 piece = threadIdx.x; piece < pieces; piece += 256) {
        list.row<float4>(0)[piece] = piece == 0 ? float4{(float)listed, header.y, header.z, 0} : float4{};
    }
}
