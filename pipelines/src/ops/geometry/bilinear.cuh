#define INLINE static __device__ __forceinline__

INLINE u32 mix(u32 a, u32 b, u32 share) { return (a * (256 - share) + b * share + 128) >> 8; }

INLINE u32 between(u32 a, u32 b, u32 c, u32 d, u32 across, u32 down) {
    return mix(mix(a, b, across), mix(c, d, across), down);
}
