// Raw pointers with 32-bit indices: the table of a longest common subsequence.
static i32 greater(i32 a, i32 b) { return a > b ? a : b; }

i32 subsequence(u8 *a, u8 *b, i32 *table, i32 n) {
    i32 width = n + 1;
    for (i32 i = 1; i <= n; i++)
        for (i32 j = 1; j <= n; j++) {
            if (a[i - 1] == b[j - 1]) table[i * width + j] = table[(i - 1) * width + j - 1] + 1;
            else table[i * width + j] = greater(table[(i - 1) * width + j], table[i * width + j - 1]);
        }
    return table[n * width + n];
}
