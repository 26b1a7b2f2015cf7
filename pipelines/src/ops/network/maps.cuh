// As maps.rs.

struct Map {
    u32 first, row, column, channel, channels, width, height;
    float level;

    __device__ float at(const Surfaces& s, u32 x, u32 y, u32 number) const {
        return ((const float*)s.input(0).start)[first + y * row + x * column + number * channel];
    }
};

extern "C" __global__ void segments(const Surfaces s) {
    const Map map = *(const Map*)s.workspace;
    const u32 x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= map.width) return;
    u32 label = 0;
    float most = __uint_as_float(0xff800000u);
#pragma unroll 8
    for (u32 channel = 0; channel < map.channels; channel++) {
        const float value = map.at(s, x, y, channel);
        if (value > most) label = channel;
        if (value > most) most = value;
    }
    if (map.channels == 1) label = map.level == map.level ? most > map.level : __float2uint_rz(most);
    if (s.output().bytes == map.width) s.output().row<u8>(y)[x] = min(label, 255u);
    else s.output().row<u16>(y)[x] = min(label, 65535u);
}

// One block finds the least and the most of the finite values.
extern "C" __global__ void __launch_bounds__(1024) span(const Surfaces s) {
    __shared__ float2 spans[32];
    const Map map = *(const Map*)s.workspace;
    float least = __uint_as_float(0x7f800000u), most = -least;
    for (u32 at = threadIdx.x; at < map.width * map.height; at += blockDim.x) {
        const float value = map.at(s, at % map.width, at / map.width, 0);
        if (isfinite(value)) least = fminf(least, value);
        if (isfinite(value)) most = fmaxf(most, value);
    }
    for (int round = 0; round < 2; round++) {
        for (int step = 16; step > 0; step /= 2) {
            least = fminf(least, __shfl_xor_sync(~0u, least, step));
            most = fmaxf(most, __shfl_xor_sync(~0u, most, step));
        }
        if (round == 1) break;
        if (threadIdx.x % 32 == 0) spans[threadIdx.x / 32] = {least, most};
        __syncthreads();
        least = spans[threadIdx.x % 32].x;
        most = spans[threadIdx.x % 32].y;
    }
    if (threadIdx.x == 0) *(float2*)(s.workspace + sizeof(Map)) = {least, most};
}

template <bool IS_NORMALIZED>
__device__ void write(const Surfaces& s) {
    const Map map = *(const Map*)s.workspace;
    const float2 span = *(const float2*)(s.workspace + sizeof(Map));
    const u32 x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= map.width) return;
    const float value = map.at(s, x, y, 0);
    const float share = (value - span.x) / (span.y > span.x ? span.y - span.x : 1);
    s.output().row<float>(y)[x] = cell(IS_NORMALIZED ? share : value);
}

extern "C" __global__ void dense(const Surfaces s) { write<false>(s); }

extern "C" __global__ void normalized(const Surfaces s) { write<true>(s); }
