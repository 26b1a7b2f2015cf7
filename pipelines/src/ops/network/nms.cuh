// As nms.rs.

struct Rule {
    float iou;
    u32 across_classes, are_turned;
};

enum { PLAIN_CELLS = 6, MOST_CORNERS = 16 };

__device__ float twice_area(const float2* corners, int count) {
    float sum = 0;
    for (int at = 0; at < count; at++) {
        const float2 from = corners[at], to = corners[(at + 1) % count];
        sum += from.x * to.y - from.y * to.x;
    }
    return sum;
}

__device__ __noinline__ float turned_overlap(const float* a, const float* b) {
    float2 window[4], shared[MOST_CORNERS], next[MOST_CORNERS];
    for (int at = 0; at < 4; at++) {
        window[at] = {a[2 * at] - a[0], a[2 * at + 1] - a[1]};
        shared[at] = {b[2 * at] - a[0], b[2 * at + 1] - a[1]};
    }
    const float window_area = twice_area(window, 4), own_area = twice_area(shared, 4);
    int count = 4;
    for (int edge = 0; edge < 4; edge++) {
        const float2 start = window[edge], end = window[(edge + 1) % 4];
        const auto depth = [&](float2 point) {
            const float side = (end.x - start.x) * (point.y - start.y) - (end.y - start.y) * (point.x - start.x);
            return window_area < 0 ? -side : side;
        };
        int kept = 0;
        for (int at = 0; at < count; at++) {
            const float2 from = shared[at], to = shared[(at + 1) % count];
            const float here = depth(from), there = depth(to), share = here / (here - there);
            if (here >= 0 && kept < MOST_CORNERS) next[kept++] = from;
            if ((here >= 0) != (there >= 0) && kept < MOST_CORNERS) {
                next[kept++] = {from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share};
            }
        }
        for (count = 0; count < kept; count++) shared[count] = next[count];
    }
    const float area = fabsf(twice_area(shared, count));
    return area / (fabsf(window_area) + fabsf(own_area) - area);
}

__device__ __forceinline__ bool hides(const Rule& rule, const float* better, const float* row) {
    const float4 a = *(const float4*)better, b = *(const float4*)row;
    if (!rule.across_classes && better[5] != row[5]) return false;
    const float shared = fmaxf(fminf(a.z, b.z) - fmaxf(a.x, b.x), 0) * fmaxf(fminf(a.w, b.w) - fmaxf(a.y, b.y), 0);
    if (rule.are_turned) return shared > 0 && turned_overlap(better + PLAIN_CELLS, row + PLAIN_CELLS) > rule.iou;
    return shared / ((a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - shared) > rule.iou;
}

// One block takes 32 boxes at a time. A warp holds one of them against those that are kept and those beside it, and
// then one thread settles the 32 in order.
extern "C" __global__ void __launch_bounds__(1024) nms(const Surfaces s) {
    __shared__ u16 kept[CAPACITY];
    __shared__ u32 hiders[32], count;
    const Rule rule = *(const Rule*)s.workspace;
    const Plane boxes = s.input(0), list = s.output();
    const float4 header = *boxes.row<float4>(0);
    const u32 all = min((u32)header.x, (u32)CAPACITY), lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    for (u32 first = 1; first <= all; first += 32) {
        const bool is_there = first + warp <= all;
        const float* row = boxes.row<float>(is_there ? first + warp : first);
        bool is_hidden = !is_there;
        for (u32 at = lane; at < count && !is_hidden; at += 32) is_hidden = hides(rule, boxes.row<float>(kept[at]), row);
        is_hidden = __any_sync(~0u, is_hidden);
        const u32 near = __ballot_sync(~0u, !is_hidden && lane < warp && hides(rule, boxes.row<float>(first + lane), row));
        // Its own bit says that it is hidden already.
        if (lane == 0) hiders[warp] = near | (u32)is_hidden << warp;
        __syncthreads();
        if (threadIdx.x == 0) {
            u32 taken = 0, next = count;
#pragma unroll
            for (u32 at = 0; at < 32; at++) {
                if (hiders[at] & (taken | 1u << at)) continue;
                taken |= 1u << at;
                kept[next++] = first + at;
            }
            count = next;
        }
        __syncthreads();
    }
    const u32 listed = min(count, (u32)list.rows - 1), pieces = list.bytes / 16;
    for (u32 at = threadIdx.x; at < list.rows * pieces; at += blockDim.x) {
        const u32 row = at / pieces, piece = at % pieces;
        uint4 cells = row >= 1 && row <= listed ? boxes.row<uint4>(kept[row - 1])[piece] : uint4{};
        if (at == 0) {
            const u32 overflow = count - listed + (u32)header.y;
            cells = {__float_as_uint((float)listed), __float_as_uint((float)overflow), __float_as_uint(header.z), 0};
        }
        list.row<uint4>(row)[piece] = cells;
    }
}
