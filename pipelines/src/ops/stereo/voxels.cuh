// A thread takes a pixel. The table is all zeros between frames.

struct Voxel {
    u64 key, sums[6];
    // `last` is the complement of its first pixel, so that zero stands for none.
    u32 count, last;
};

struct Workspace {
    Voxel table[SLOTS];
    // Each pixel's voxel, or `SLOTS`.
    u32 slots[PIXELS];
};

extern "C" __global__ void gather(const Surfaces s) {
    Workspace& own = *(Workspace*)s.workspace;
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= PIXELS) return;
    const float* point = s.input(0).row<const float>(pixel / WIDTH) + pixel % WIDTH * NUMBERS;
    own.slots[pixel] = SLOTS;
    u64 key = 1;
    u32 steps[3];
    for (int axis = 0; axis < 3; axis++) {
        const float place = point[axis] * SCALE, cell = floorf(place);
        if (!(cell >= -REACH && cell < REACH)) return;
        key = key << 21 | (u32)(cell + REACH);
        steps[axis] = (u32)((place - cell) * STEPS);
    }
    u32 slot = (u32)(key * 0x9E3779B97F4A7C15ull >> 32) & (SLOTS - 1);
    for (u64 found; (found = atomicCAS(&own.table[slot].key, 0ull, key)) != 0 && found != key;) {
        slot = (slot + 1) & (SLOTS - 1);
    }
    own.slots[pixel] = slot;
    Voxel& voxel = own.table[slot];
    for (int axis = 0; axis < 3; axis++) {
        atomicAdd(voxel.sums + axis, (u64)steps[axis]);
        if (NUMBERS > 3) atomicAdd(voxel.sums + 3 + axis, (u64)((u32)point[NUMBERS - 1] >> (16 - 8 * axis) & 255));
    }
    atomicAdd(&voxel.count, 1u);
    atomicMax(&voxel.last, ~pixel);
}

extern "C" __global__ void average(const Surfaces s) {
    Workspace& own = *(Workspace*)s.workspace;
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= PIXELS) return;
    float* point = s.output().row<float>(pixel / WIDTH) + pixel % WIDTH * NUMBERS;
    const u32 slot = own.slots[pixel];
    if (slot == SLOTS || own.table[slot].last != ~pixel) {
        own.slots[pixel] = SLOTS;
        for (int number = 0; number < NUMBERS; number++) point[number] = number < 3 ? __int_as_float(0x7FC00000) : 0.0f;
        return;
    }
    const Voxel voxel = own.table[slot];
    u32 means[6];
    for (int sum = 0; sum < 6; sum++) means[sum] = (voxel.sums[sum] + voxel.count / 2) / voxel.count;
    for (int axis = 0; axis < 3; axis++) {
        const float cell = (float)(u32)(voxel.key >> (42 - 21 * axis) & 0x1FFFFF) - REACH;
        point[axis] = (cell + ((float)means[axis] + 0.5f) / STEPS) * SIDE;
    }
    if (NUMBERS > 3) point[NUMBERS - 1] = (float)(means[3] << 16 | means[4] << 8 | means[5]);
}

extern "C" __global__ void forget(const Surfaces s) {
    Workspace& own = *(Workspace*)s.workspace;
    const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel < PIXELS && own.slots[pixel] != SLOTS) own.table[own.slots[pixel]] = Voxel{};
}
