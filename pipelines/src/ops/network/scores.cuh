// The bits of `libm::expf`, which CUDA's own function does not give.

__device__ float exact_exp(float x) {
    const u32 size = __float_as_uint(fabsf(x));
    if (x != x) return x;
    if (x > 0 && size >= 0x42b17218u) return __uint_as_float(0x7f800000u);
    if (x < 0 && size >= 0x42cff1b5u) return 0;
    if (size <= 0x39000000u) return 1 + x;
    // x is so many times ln 2, and a rest whose exponential a ratio of polynomials gives.
    const int step = x < 0 ? -1 : 1;
    const int doublings = size <= 0x3eb17218u ? 0 : size <= 0x3f851592u ? step : (int)(1.4426950216f * x + 0.5f * step);
    const float coarse = x - doublings * 6.9314575195e-01f, fine = doublings * 1.4286067653e-06f;
    const float rest = coarse - fine, square = rest * rest;
    const float bent = rest - square * (1.6666625440e-1f + square * -2.7667332906e-3f);
    const float mantissa = 1 + (rest * bent / (2 - bent) - fine + coarse);
    return (float)(mantissa * __longlong_as_double((long long)(1023 + doublings) << 52));
}

__device__ __forceinline__ float sigmoid(float logit) { return 1 / (1 + exact_exp(-logit)); }
