// As shape.rs and paint.rs. A block finds the shapes that reach its tile, and each thread paints 16 bytes of a row.

enum { FILL, TINT, LINE, LETTERS, BLUR };
enum { MOST_CELLS = 8, LETTER_WIDTH = 7, TILE_BYTES = 256, TILE_ROWS = 16, THREADS = 256 };

struct __align__(16) Shape {
    short left, top, right, bottom;
    u8 color[3], kind;
    int size, data[4];
};

struct Part {
    int plane, lane, lanes, across, down;
};

__device__ __forceinline__ constexpr Part part_at(int index) {
    const Part parts[PARTS] = {PART_LIST};
    return parts[index];
}

__device__ __forceinline__ int shape_count(const Surfaces& s) {
    const Plane shapes = s.input(1);
    return min(shapes.row<Shape>(0)->size, (int)(shapes.rows * shapes.bytes / sizeof(Shape)) - 1);
}

__device__ __noinline__ int line_column(int x0, int y0, int x1, int y1, int halves) {
    const long long rise = y1 - y0, share = min(max((long long)halves - 2 * y0, 0ll), 2 * rise);
    const int across = (abs(x1 - x0) * share + rise) / (2 * rise);
    return x1 < x0 ? x0 - across : x0 + across;
}

__device__ __forceinline__ int2 span_of(const Shape& shape, int y) {
    if (shape.kind != LINE) return {shape.left, shape.right};
    const int x0 = shape.data[0], y0 = shape.data[1], x1 = shape.data[2], y1 = shape.data[3];
    const int before = shape.size / 2, after = shape.size - 1 - before;
    const int one = y0 == y1 ? x0 : line_column(x0, y0, x1, y1, 2 * (y - after) - 1);
    const int other = y0 == y1 ? x1 : line_column(x0, y0, x1, y1, 2 * (y + before) + 1);
    return {max(min(one, other) - before, (int)shape.left), min(max(one, other) + after + 1, (int)shape.right)};
}

__device__ __forceinline__ int cell_of(const Shape& shape, int axis, int at, int shared_by) {
    const int halves = 2 * (at - (axis == 0 ? shape.left : shape.top)) + shared_by;
    return min(max((halves * shape.data[axis] >> 9) - 128, 0), (shape.size - 1) * 256);
}

// The new value of a sample of component number `index`, which the shape's span holds.
__device__ __forceinline__ u8 painted(const Surfaces& s, const Shape& shape, int number, int index, int x, int y, u8 sample) {
    const Part part = part_at(index);
    if (HAS_MEANS && shape.kind == BLUR) {
        const int across = cell_of(shape, 0, x, part.across), down = cell_of(shape, 1, y, part.down);
        const u8* mean = s.input(2).row<u8>(number) + 4 * ((down >> 8) * MOST_CELLS + (across >> 8)) + index;
        const int right = across & 255, lower = down & 255, below = lower ? 4 * MOST_CELLS : 0;
        const auto column = [&](int at) { return mean[at] * (256 - lower) + mean[at + below] * lower; };
        return (column(0) * (256 - right) + column(right ? 4 : 0) * right + (1 << 15)) >> 16;
    }
    if (shape.kind == TINT) return (sample + shape.color[index]) / 2;
    if (shape.kind != LETTERS) return shape.color[index];
    if (part.across > 1) return sample;
    const int across = (x - shape.left) / shape.size, down = (y - shape.top) / shape.size;
    const u8 letter = ((const u8*)shape.data)[across / LETTER_WIDTH];
    return s.workspace[16 * letter + down] >> across % LETTER_WIDTH & 1 ? shape.color[index] : sample;
}

template <int PLANE>
__device__ __forceinline__ void paint_tile(const Surfaces& s, int tile, u32* hits) {
    const Plane from = s.input(0, PLANE), to = s.output(PLANE);
    const Part lead = part_at(PLANE < PARTS ? PLANE : 0);
    const int first_byte = blockIdx.x * TILE_BYTES;
    if (first_byte >= to.bytes) return;
    const int byte = first_byte + threadIdx.x % 16 * 16, row = tile * TILE_ROWS + threadIdx.x / 16, y = row * lead.down;
    const int left = (first_byte / lead.lanes - 1) * lead.across, right = left + (TILE_BYTES / lead.lanes + 3) * lead.across;
    const int top = tile * TILE_ROWS * lead.down, bottom = top + TILE_ROWS * lead.down;
    const bool is_inside = byte < to.bytes && row < to.rows;
    const uint4 loaded = is_inside ? from.row<uint4>(row)[byte / 16] : uint4{};
    u32 words[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
    const Shape* shapes = s.input(1).row<Shape>(0) + 1;
    for (int end = shape_count(s); end > 0; end -= THREADS) {
        const int own = end - 1 - (int)threadIdx.x;
        const short4 bounds = own >= 0 ? *(const short4*)(shapes + own) : short4{};
        const u32 near = __ballot_sync(~0u, bounds.x < right && bounds.z > max(left, 0) && bounds.y < bottom && bounds.w > top);
        __syncthreads();
        if (threadIdx.x % 32 == 0) hits[threadIdx.x / 32] = near;
        __syncthreads();
        for (int warp = 0; warp < THREADS / 32 && is_inside; warp++) {
            for (u32 bits = hits[warp]; bits; bits &= bits - 1) {
                const int number = end - 32 * warp - __ffs(bits);
                const Shape& shape = shapes[number];
                const int own_left = (byte / lead.lanes - 1) * lead.across, own_right = own_left + (16 / lead.lanes + 3) * lead.across;
                if (y < shape.top || y >= shape.bottom || shape.left >= own_right || shape.right <= own_left) continue;
                const int2 span = span_of(shape, y);
#pragma unroll
                for (int at = 0; at < 16; at++) {
#pragma unroll
                    for (int index = 0; index < PARTS; index++) {
                        const Part part = part_at(index);
                        const int x = (byte + at) / part.lanes * part.across, shift = at % 4 * 8;
                        if (part.plane != PLANE || (byte + at) % part.lanes != part.lane || x < span.x || x >= span.y) continue;
                        const u32 sample = painted(s, shape, number, index, x, y, words[at / 4] >> shift);
                        words[at / 4] = words[at / 4] & ~(255u << shift) | sample << shift;
                    }
                }
            }
        }
    }
    if (!is_inside) return;
    u8* start = to.row<u8>(row) + byte;
    if ((u64)start % 16 == 0 && byte + 16 <= to.bytes) {
        *(uint4*)start = make_uint4(words[0], words[1], words[2], words[3]);
        return;
    }
#pragma unroll
    for (int at = 0; at < 16; at++) {
        if (byte + at < to.bytes) start[at] = words[at / 4] >> at % 4 * 8;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) paint(const Surfaces s) {
    __shared__ u32 hits[THREADS / 32];
    const auto tiles = [&](int plane) { return (s.output(plane).rows + TILE_ROWS - 1) / TILE_ROWS; };
    const int tile = blockIdx.y;
    if (tile < tiles(0)) paint_tile<0>(s, tile, hits);
    else if (PLANES > 1 && tile < tiles(0) + tiles(1)) paint_tile<1>(s, tile - tiles(0), hits);
    else if (PLANES > 2) paint_tile<2>(s, tile - tiles(0) - tiles(1), hits);
}

// A block takes a shape, and a thread one component of one cell.
extern "C" __global__ void means(const Surfaces s) {
    if ((int)blockIdx.x >= shape_count(s)) return;
    const Shape shape = s.input(1).row<Shape>(0)[1 + blockIdx.x];
    const int cell = threadIdx.x % (MOST_CELLS * MOST_CELLS), column = cell % MOST_CELLS, row = cell / MOST_CELLS;
    const auto place = [&](int start, int end, int at) { return start + (2 * at + 1) * (end - start) / (2 * PROBES * shape.size); };
#pragma unroll
    for (int index = 0; index < PARTS; index++) {
        if (threadIdx.x / (MOST_CELLS * MOST_CELLS) != index || max(column, row) >= shape.size) continue;
        const Part part = part_at(index);
        int sum = PROBES * PROBES / 2;
        for (int down = 0; down < PROBES; down++) {
            const u8* samples = s.input(0, part.plane).row<u8>(place(shape.top, shape.bottom, row * PROBES + down) / part.down);
#pragma unroll
            for (int across = 0; across < PROBES; across++) {
                sum += samples[place(shape.left, shape.right, column * PROBES + across) / part.across * part.lanes + part.lane];
            }
        }
        s.output().row<u8>(blockIdx.x)[4 * cell + index] = sum / (PROBES * PROBES);
    }
}
