// Each run's part of each output, as floats.

struct Segment {
    u32 element, start, count, first;
};

__device__ __forceinline__ float as_float(const u8* values, u32 element, u32 index) {
    float wide;
    switch (element) {
        case 1: return ((const float*)values)[index];
        case 3: return ((const signed char*)values)[index];
        case 4: return ((const u16*)values)[index];
        case 5: return ((const short*)values)[index];
        case 6: return ((const int*)values)[index];
        case 7: return ((const long long*)values)[index];
        case 10: asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(((const u16*)values)[index])); return wide;
        case 11: return ((const double*)values)[index];
        case 12: return ((const u32*)values)[index];
        case 13: return ((const u64*)values)[index];
        case 16: return __uint_as_float((u32)((const u16*)values)[index] << 16);
        default: return values[index];
    }
}

extern "C" __global__ void floats(const Surfaces s) {
    const Segment segment = ((const Segment*)s.workspace)[blockIdx.y];
    const u8* values = s.input(0).start + segment.start;
    float* floats = (float*)s.output().start + segment.first;
    for (u32 index = blockIdx.x * blockDim.x + threadIdx.x; index < segment.count; index += gridDim.x * blockDim.x) {
        floats[index] = as_float(values, segment.element, index);
    }
}
