// Short loops over a cell's neighbours, each behind tests for the edges.
static i64 cell(u8 grid[], i64 size, i64 x, i64 y) {
    if (x < 0 || y < 0 || x >= size || y >= size) return 0;
    return grid[y * size + x];
}

void life(u8 grid[], u8 next[], i64 size, i64 generations) {
    for (i64 generation = 0; generation < generations; generation++) {
        for (i64 y = 0; y < size; y++)
            for (i64 x = 0; x < size; x++) {
                i64 around = 0;
                for (i64 dy = -1; dy <= 1; dy++)
                    for (i64 dx = -1; dx <= 1; dx++)
                        if (dx != 0 || dy != 0) around += cell(grid, size, x + dx, y + dy);
                next[y * size + x] = (around | grid[y * size + x]) == 3;
            }
        for (i64 at = 0; at < size * size; at++) grid[at] = next[at];
    }
}
