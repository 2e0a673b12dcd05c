// A small state that stays in an array: the rounds of the ChaCha cipher.
static u32 rotate(u32 x, i32 count) { return x << count | x >> (32 - count); }

static void quarter(u32 s[], i64 a, i64 b, i64 c, i64 d) {
    s[a] += s[b]; s[d] = rotate(s[d] ^ s[a], 16);
    s[c] += s[d]; s[b] = rotate(s[b] ^ s[c], 12);
    s[a] += s[b]; s[d] = rotate(s[d] ^ s[a], 8);
    s[c] += s[d]; s[b] = rotate(s[b] ^ s[c], 7);
}

void chacha(u32 s[], i64 rounds) {
    for (i64 round = 0; round < rounds; round += 2) {
        quarter(s, 0, 4, 8, 12); quarter(s, 1, 5, 9, 13);
        quarter(s, 2, 6, 10, 14); quarter(s, 3, 7, 11, 15);
        quarter(s, 0, 5, 10, 15); quarter(s, 1, 6, 11, 12);
        quarter(s, 2, 7, 8, 13); quarter(s, 3, 4, 9, 14);
    }
}
