// What a routine's kernels are given.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

struct Plane {
    u8* start;
    long long pitch;
    int bytes, rows;

    template <typename T>
    __device__ __forceinline__ T* row(int y) const { return (T*)(start + y * pitch); }
};

struct Surfaces {
    u8* starts[5];
    u8* workspace;

    __device__ __forceinline__ Plane input(int index, int plane = 0) const {
        // INPUTS
        return {};
    }

    __device__ __forceinline__ Plane output(int plane = 0) const {
        // OUTPUT
        return {};
    }
};

