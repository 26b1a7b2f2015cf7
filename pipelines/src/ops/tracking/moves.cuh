// Of `Moves` as the second input.
INLINE float4 move_of(const Surfaces& s, int track) { return s.input(1).row<const float4>(track % MOVE_ROWS)[track / MOVE_ROWS]; }

INLINE bool is_found(float4 move) { return move.w != 0; }

