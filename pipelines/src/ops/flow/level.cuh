#define INLINE static __device__ __forceinline__

INLINE int within(int at, int count) { return min(max(at, 0), count - 1); }

// The picture's edges repeat outside it.
INLINE float pixel(const Plane picture, int x, int y) { return __ldg(picture.row<const float>(within(y, HEIGHT)) + within(x, WIDTH)); }

// A place, as the pixel before it and how far it is past that.
struct Split {
    int whole;
    float share;
};

INLINE Split split(float place, int side) {
    const float reach = 2.0f * PATCH;
    place = place > -reach ? place : -reach;
    place = place < (float)side ? place : (float)side;
    const int whole = (int)(place + reach) - 2 * PATCH;
    return {whole, place - (float)whole};
}

INLINE float along(const Plane picture, int x, int y, float share) {
    const float left = pixel(picture, x, y);
    return left + (pixel(picture, x + 1, y) - left) * share;
}

// The level so many pixels across and down from a place.
INLINE float between(const Plane picture, Split x, Split y, int across, int down) {
    const float above = along(picture, x.whole + across, y.whole + down, x.share);
    return above + (along(picture, x.whole + across, y.whole + down + 1, x.share) - above) * y.share;
}
