// As items.rs.

enum { PLAIN_CELLS = 6, KNOTS = 5 };

__device__ double2 sine_and_cosine(double angle) {
    angle -= rint(angle / 6.283185307179586) * 6.283185307179586;
    double sine = 1, cosine = 1;
    for (double power = 26; power > 0; power -= 2) {
        sine = 1 - sine * angle * angle / (power * (power + 1));
        cosine = 1 - cosine * angle * angle / (power * (power - 1));
    }
    return {sine * angle, cosine};
}

// Gives the corners of the box when it is turned, and makes it their hull.
__device__ void turn(Edges& box, float angle, double2* corners) {
    const double2 turning = sine_and_cosine(angle);
    for (int at = 0; at < 4; at++) {
        const double x = (at == 1 || at == 2 ? 1 : -1) * (box.right - box.left) / 2;
        const double y = (at >= 2 ? 1 : -1) * (box.bottom - box.top) / 2;
        corners[at] = {(box.left + box.right) / 2 + (x * turning.y - y * turning.x),
                       (box.top + box.bottom) / 2 + (x * turning.x + y * turning.y)};
    }
    box = {corners[0].x, corners[0].y, corners[0].x, corners[0].y};
    for (int at = 1; at < 4; at++) {
        const double2 point = corners[at];
        box = {fmin(box.left, point.x), fmin(box.top, point.y), fmax(box.right, point.x), fmax(box.bottom, point.y)};
    }
}

__device__ void write_keypoints(const Work& work, u32 index, float* cells) {
    const Head& head = work.head;
    const u32 numbers = head.extra_shape[1];
    for (u32 point = 0; point < head.extra_shape[0]; point++, cells += 3) {
        const auto number = [&](u32 column) { return (double)head.extras.at(work.floats, index, point * numbers + column); };
        const double2 place = to_source(work.geometry, {number(0), number(1)});
        cells[0] = cell(place.x);
        cells[1] = cell(place.y);
        cells[2] = cell(numbers > 2 ? number(2) : 1);
    }
}

// One block writes the list, and leaves each item's candidate in its place among the best.
extern "C" __global__ void write(const Surfaces s) {
    __shared__ u32 warp_counts[32];
    const Work work(s);
    const Head& head = work.head;
    const Plane list = s.output();
    const u32 fault = work.fault(), found = work.survey.found, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const u32 best = fault ? 0 : min(found, head.capacity);
    for (int at = threadIdx.x; at < list.rows * (list.bytes / 16); at += blockDim.x) ((uint4*)list.start)[at] = {};
    u32 count = 0;
    for (u32 first = 0; first < best; first += blockDim.x) {
        Candidate own = {};
        Edges box;
        double2 corners[4];
        bool is_listed = first + threadIdx.x < best;
        if (is_listed) {
            own = work.best[first + threadIdx.x];
            box = work.edges(own.index);
            if (head.extra == ANGLE) turn(box, head.extras.at(work.floats, own.index, 0), corners);
            is_listed = bounds(box, work.geometry, head.source_size[0], head.source_size[1]);
        }
        const u32 listed = __ballot_sync(~0u, is_listed);
        if (lane == 0) warp_counts[warp] = __popc(listed);
        __syncthreads();
        u32 place = count + __popc(listed & ((1u << lane) - 1));
        for (u32 other = 0; other < blockDim.x / 32; other++) {
            place += other < warp ? warp_counts[other] : 0;
            count += warp_counts[other];
        }
        if (is_listed) {
            float* row = list.row<float>(1 + place);
            work.best[place] = own;
            row[0] = cell(box.left);
            row[1] = cell(box.top);
            row[2] = cell(box.right);
            row[3] = cell(box.bottom);
            row[4] = own.score;
            row[5] = own.label;
            if (head.extra == KEYPOINTS) write_keypoints(work, own.index, row + PLAIN_CELLS);
            for (int at = 0; at < 4 && head.extra == ANGLE; at++) {
                const double2 corner = to_source(work.geometry, corners[at]);
                row[PLAIN_CELLS + 2 * at] = cell(corner.x);
                row[PLAIN_CELLS + 2 * at + 1] = cell(corner.y);
            }
        }
        __syncthreads();
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        *list.row<float4>(0) = {(float)count, fault ? 0.0f : (float)(found - best), (float)fault, 0};
        work.survey = {};
    }
}

__device__ __forceinline__ float mix(float from, float to, float share) { return from + (to - from) * share; }

template <typename Value>
__device__ float bilinear(float x, float y, u32 width, u32 height, Value value) {
    x = fminf(fmaxf(x, 0), width - 1);
    y = fminf(fmaxf(y, 0), height - 1);
    const u32 left = x, top = y, right = min(left + 1, width - 1), bottom = min(top + 1, height - 1);
    const float above = mix(value(left, top), value(right, top), x - left);
    return mix(above, mix(value(left, bottom), value(right, bottom), x - left), y - top);
}

// Blocks take items, and threads their masks' bits.
extern "C" __global__ void masks(const Surfaces s) {
    __shared__ float2 knots[KNOTS * KNOTS];
    const Work work(s);
    const Head& head = work.head;
    const u32 count = s.output().row<float>(0)[0], side = head.mask_side, width = head.map_size[0];
    for (u32 item = blockIdx.x; item < count; item += gridDim.x) {
        float* row = s.output().row<float>(1 + item);
        const u32 index = work.best[item].index;
        if (threadIdx.x < KNOTS * KNOTS) {
            const float across = threadIdx.x % KNOTS / (KNOTS - 1.0f), down = threadIdx.x / KNOTS / (KNOTS - 1.0f);
            const double2 target = {mix(row[0], row[2], across), mix(row[1], row[3], down)};
            const double2 point = from_source(head.size[0], head.size[1], work.geometry, target);
            knots[threadIdx.x] = {(float)(point.x * width / head.size[0] - 0.5),
                                  (float)(point.y * head.map_size[1] / head.size[1] - 0.5)};
        }
        __syncthreads();
        const auto map_value = [&](u32 x, u32 y) {
            if (head.extra == MAP) return head.maps.at(work.floats, index, y * width + x);
            float sum = 0;
#pragma unroll 8
            for (u32 map = 0; map < head.extra_shape[0]; map++) {
                sum += head.extras.at(work.floats, index, map) * head.maps.at(work.floats, map, y * width + x);
            }
            return sum;
        };
        for (u32 bit = threadIdx.x; bit / 32 * 32 < side * side; bit += blockDim.x) {
            const float across = (bit % side + 0.5f) / side * (KNOTS - 1), down = (bit / side + 0.5f) / side * (KNOTS - 1);
            const float x = bilinear(across, down, KNOTS, KNOTS, [&](u32 x, u32 y) { return knots[y * KNOTS + x].x; });
            const float y = bilinear(across, down, KNOTS, KNOTS, [&](u32 x, u32 y) { return knots[y * KNOTS + x].y; });
            const bool covers = bilinear(x, y, width, head.map_size[1], map_value) > head.mask_level && x == x;
            const u32 word = __ballot_sync(~0u, covers && bit < side * side);
            if (bit % 32 == 0) ((u32*)row)[PLAIN_CELLS + bit / 32] = word;
        }
        __syncthreads();
    }
}
