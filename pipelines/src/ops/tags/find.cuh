struct Workspace {
    int max_errors;
    float min_margin;
    // Each frame leaves these at 0.
    u32 outline_count, pixel_count, tag_count, start_count;
    u64 codes[CODES];
    // Where each outline's pixels start, and how many they are.
    uint2 outlines[OUTLINES];
    // Each tag's first place, and where its cells lie, over its outline.
    uint2 tags[OUTLINES];
    int starts[STARTS];

    __device__ __forceinline__ int* pixels() { return (int*)(this + 1); }
};

const int CELLS = 12;

// Long walks start side by side, so they are listed first, and then each gets a thread.
extern "C" __global__ void start(const Surfaces s) {
    Workspace* work = (Workspace*)s.workspace;
    const int words = (WIDTH + 31) / 32, word = blockIdx.x * blockDim.x + threadIdx.x;
    u32 starts = word < words * HEIGHT ? starts_in(s.input(1), word % words, word / words) : 0;
    if (starts == 0) return;
    int* listed = work->starts + atomicAdd(&work->start_count, __popc(starts));
    for (; starts != 0; starts &= starts - 1) *listed++ = word / words * SOUTH + word % words * 32 + __ffs(starts) - 1;
}

extern "C" __global__ void walk(const Surfaces s) {
    Workspace* work = (Workspace*)s.workspace;
    for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < work->start_count; index += gridDim.x * blockDim.x) {
        const int first = work->starts[index], steps = steps_around(s.input(1), first);
        if (steps == 0) continue;
        const u32 start = atomicAdd(&work->pixel_count, steps);
        work->outlines[atomicAdd(&work->outline_count, 1)] = make_uint2(start, steps);
        retrace(s.input(1), first, steps, work->pixels() + start);
    }
}

extern "C" __global__ void read(const Surfaces s) {
    Workspace* work = (Workspace*)s.workspace;
    const int lane = threadIdx.x % 32;
    for (int index = (blockIdx.x * blockDim.x + threadIdx.x) / 32; index < work->outline_count; index += gridDim.x * blockDim.x / 32) {
        const uint2 outline = work->outlines[index];
        int* pixels = work->pixels() + outline.x;
        const int first = pixels[0];
        Quad quad;
        if (!corners((const short2*)pixels, outline.y, quad) || !fit<1>(s.input(0), quad, 0.5f)) continue;
        const Reading reading = decode(s.input(0), quad, work->codes, work->max_errors);
        if (reading.index < 0 || reading.margin < work->min_margin) continue;
        for (int fits = 0; fits < MOST_FITS; fits++) {
            const float2 last = quad.at(lane);
            fit<4>(s.input(0), quad, 0.0f);
            if (__all_sync(ALL, fabsf(quad.at(lane).x - last.x) < SETTLED && fabsf(quad.at(lane).y - last.y) < SETTLED)) break;
        }
        const float2 corner = quad.at(3 - (lane - 3) / 2 + reading.index);
        const float cell = lane == 0 ? reading.index / 4 : lane == 1 ? reading.margin : lane == 2 ? reading.errors : lane % 2 == 1 ? corner.x : corner.y;
        if (lane < CELLS) pixels[lane] = lane < CELLS - 1 ? __float_as_int(cell) : 0;
        if (lane == 0) work->tags[atomicAdd(&work->tag_count, 1)] = make_uint2(first, outline.x);
    }
}

extern "C" __global__ void list(const Surfaces s) {
    Workspace* work = (Workspace*)s.workspace;
    const int count = work->tag_count, kept = min(count, s.output().rows - 1);
    for (int index = threadIdx.x; index < count; index += blockDim.x) {
        const uint2 own = work->tags[index];
        int rank = 0;
        for (int other = 0; other < count; other++) rank += work->tags[other].x < own.x;
        for (int cell = 0; cell < CELLS && rank < kept; cell++) s.output().row<int>(rank + 1)[cell] = work->pixels()[own.y + cell];
    }
    for (int at = threadIdx.x; at < CELLS * s.output().rows; at += blockDim.x) {
        if (at < CELLS || at / CELLS > kept) s.output().row<float>(at / CELLS)[at % CELLS] = at == 0 ? kept : at == 1 ? count - kept : 0;
    }
    __syncthreads();
    if (threadIdx.x == 0) work->outline_count = work->pixel_count = work->tag_count = work->start_count = 0;
}
