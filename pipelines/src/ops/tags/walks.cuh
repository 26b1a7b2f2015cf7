// A thread takes one walk.

const int EAST = 1, SOUTH = 1 << 16;

struct Walk {
    int place, ahead, left;

    __device__ __forceinline__ void step(const Plane dark) {
        const auto is_dark = [&](int place) {
            place += SOUTH + 32;
            return (__ldg((const u32*)dark.start + ((place >> 16) * (int)(dark.pitch / 4) + ((place & 0xffff) >> 5))) >> (place & 31) & 1) != 0;
        };
        const bool goes_on = is_dark(place + ahead), turns_left = is_dark(place + ahead + left);
        *this = !goes_on ? Walk{place, -left, ahead} : turns_left ? Walk{place + ahead + left, left, -ahead} : Walk{place + ahead, ahead, left};
    }
};

// Its steps if it comes back, and else 0.
INLINE int steps_around(const Plane dark, int first) {
    Walk walk = {first, EAST, -SOUTH};
    int least = first & 0xffff, most = least, lowest = first;
    for (int round = 1;; round++) {
#pragma unroll
        for (int step = 1; step <= ROUND; step++) {
            walk.step(dark);
            if (walk.place < first) return 0;
            if (walk.place == first && walk.ahead == EAST) return round > SHORT_ROUNDS ? (round - 1) * ROUND + step : 0;
            least = min(least, walk.place & 0xffff);
            most = max(most, walk.place & 0xffff);
            lowest = max(lowest, walk.place);
        }
        if ((most - least + (lowest >> 16) - (first >> 16) + 2) * WINDING < round * ROUND) return 0;
    }
}

// The bits of a word at which walks start.
INLINE u32 starts_in(const Plane dark, int word, int y) {
    const u32* row = dark.row<const u32>(y + 1) + word;
    const u32 own = row[1], above = dark.row<const u32>(y)[word + 1];
    return own & ~above & ~(own << 1 | row[0] >> 31) & ~((own & above) >> 1);
}

INLINE void retrace(const Plane dark, int first, int steps, int* outline) {
    Walk walk = {first, EAST, -SOUTH};
    for (int step = 0; step < steps; step++) {
        outline[step] = walk.place;
        walk.step(dark);
    }
}
