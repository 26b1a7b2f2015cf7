#define INLINE static __device__ __forceinline__

// As `Best` in `grid.rs`, with the score in the upper half.
typedef u64 Best;

INLINE Best best_of(u32 score, int x, int y) { return (u64)score << 32 | ~(u32)(x << 16 | y); }

INLINE float2 point_of(Best best) { return make_float2(~(u32)best >> 16, ~(u32)best & 0xffff); }

INLINE int cell_of(float at) { return (u32)(at + 0.5f) / CELL; }

