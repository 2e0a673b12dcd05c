// A CRC-32 that takes one bit at a time, with no table.
i64 bitwise(u8 bytes[], i64 n) {
    u32 crc = 0xffffffffU;
    for (i64 i = 0; i < n; i++) {
        crc ^= (u32)bytes[i];
        for (i64 bit = 0; bit < 8; bit++) {
            if (crc & 1) crc = crc >> 1 ^ 0xedb88320U;
            else crc >>= 1;
        }
    }
    return ~crc;
}
