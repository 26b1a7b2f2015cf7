// As places.rs.

__device__ __forceinline__ float cell(double number) {
    return number != number ? __uint_as_float(0x7fc00000u) : __fadd_rn((float)number, 0);
}

struct Edges {
    double left, top, right, bottom;
};

// Takes a box to the source, which is of that size. False if nothing is left of it.
__device__ bool bounds(Edges& box, const double* geometry, double width, double height) {
    const double most = 1.7976931348623157e308;
    const double xs[] = {box.left, (box.left + box.right) / 2, box.right};
    const double ys[] = {box.top, (box.top + box.bottom) / 2, box.bottom};
    const bool is_box = box.left < box.right && box.top < box.bottom;
    box = {most, most, -most, -most};
    for (int at = 0; at < 9; at++) {
        const double2 point = to_source(geometry, {xs[at / 3], ys[at % 3]});
        box = {fmin(box.left, point.x), fmin(box.top, point.y), fmax(box.right, point.x), fmax(box.bottom, point.y)};
    }
    box = {fmax(box.left, 0.0), fmax(box.top, 0.0), fmin(box.right, width), fmin(box.bottom, height)};
    return is_box && box.left < box.right && box.top < box.bottom;
}

// Not a number where it finds none.
__device__ double2 from_source(double width, double height, const double* geometry, double2 target) {
    double x = width / 2, y = height / 2;
    for (int step = 0; step < 12; step++) {
        const double2 here = to_source(geometry, {x, y});
        const double2 right = to_source(geometry, {x + 1, y}), below = to_source(geometry, {x, y + 1});
        const double2 miss = {target.x - here.x, target.y - here.y};
        const double2 across = {right.x - here.x, right.y - here.y}, down = {below.x - here.x, below.y - here.y};
        if (miss.x * miss.x + miss.y * miss.y < 0.01 * 0.01) return {x, y};
        const double determinant = across.x * down.y - across.y * down.x;
        x += (miss.x * down.y - miss.y * down.x) / determinant;
        y += (across.x * miss.y - across.y * miss.x) / determinant;
    }
    const double none = __longlong_as_double(0x7ff8000000000000ll);
    return {none, none};
}
