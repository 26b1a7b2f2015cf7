// Where a point lies in the source, by `Geometry::numbers`.

__device__ __forceinline__ int grid_cell(double place, int corners) {
    return place >= corners - 2 ? corners - 2 : place > 0 ? (int)place : 0;
}

__device__ double2 to_source(const double* numbers, double2 point) {
    for (;;) {
        const int kind = (int)*numbers++;
        if (kind == 1) {
            point = {(point.x - numbers[2]) / numbers[0], (point.y - numbers[3]) / numbers[1]};
            numbers += 4;
        } else if (kind == 2) {
            point = {point.y, point.x};
        } else if (kind == 3) {
            const int columns = (int)numbers[1], rows = (int)numbers[2];
            const double x = point.x / numbers[0], y = point.y / numbers[0];
            const int column = grid_cell(x, columns), row = grid_cell(y, rows);
            double mixed[2];
            for (int axis = 0; axis < 2; axis++) {
                const double* above = numbers + 3 + 2 * ((long long)row * columns + column) + axis;
                const double* below = above + 2 * columns;
                const double top = above[0] + (above[2] - above[0]) * (x - column);
                const double bottom = below[0] + (below[2] - below[0]) * (x - column);
                mixed[axis] = top + (bottom - top) * (y - row);
            }
            point = {mixed[0], mixed[1]};
            numbers += 3 + 2ll * columns * rows;
        } else {
            return point;
        }
    }
}
