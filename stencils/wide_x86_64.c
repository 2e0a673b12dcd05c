// AVX-512's vectors of 64 bytes, for formulas. A mask is still a vector between any two stencils.
#include "lanewise.h"
#include "memory.h"

#pragma clang attribute push(__attribute__((target("avx512f,avx512dq"))), apply_to = function)

#define WIDE(name, Lane) typedef Lane name __attribute__((vector_size(64)));
WIDE(i32x16, i32) WIDE(unsigned_i32x16, u32) WIDE(f32x16, f32)
WIDE(i64x8, i64) WIDE(unsigned_i64x8, u64) WIDE(f64x8, f64)

#define TAKE_i32x16(x) PIN(i32x16, i32x16, WIDE, "x", x)
#define TAKE_i64x8(x) PIN(i64x8, i64x8, WIDE, "x", x)
#define TAKE_f32x16(x) PIN(f32x16, f32x16, WIDE, "x", x)
#define TAKE_f64x8(x) PIN(f64x8, f64x8, WIDE, "x", x)
#define KEEP_i32x16 KEEP_VECTOR
#define KEEP_i64x8 KEEP_VECTOR
#define KEEP_f32x16 KEEP_VECTOR
#define KEEP_f64x8 KEEP_VECTOR
#define GIVE_i32x16(x, value, exit) PUT(i32x16, WIDE, "x", x, value, exit)
#define GIVE_i64x8(x, value, exit) PUT(i64x8, WIDE, "x", x, value, exit)
#define GIVE_f32x16(x, value, exit) PUT(f32x16, WIDE, "x", x, value, exit)
#define GIVE_f64x8(x, value, exit) PUT(f64x8, WIDE, "x", x, value, exit)

#define NEGATED(V, a) -a
#define MAGNITUDE(V, Mask, a) __builtin_elementwise_abs(a)
#define COPYSIGN(V, Mask, a, b) __builtin_elementwise_copysign(a, b)
#define SIGNS(V, T) SIGN_BITS(BITS_##T, V, T)
#define BITS_i32 u16
#define BITS_i64 u8

LANEWISE(i32x16, i32, f32x16, f32)
LANEWISE(i64x8, i64, f64x8, f64)

// An offset of one byte counts in vectors, so it would not be the placeholder.
#define AT_OFFSETS(M, ...) M(zero, __VA_ARGS__) M(s32, __VA_ARGS__)
#define MEMORY(V, Lane, size)                                                        \
    AT_OFFSETS(LOAD, load, V, V) AT_OFFSETS(INDEXED_LOAD, size, load, V, V)          \
    AT_OFFSETS(STORE, V, V) AT_OFFSETS(INDEXED_STORE, size, V, V)                    \
    MOVE(V) ZERO(V) POOLED(V, Lane)
MEMORY(i32x16, i32, 4)
MEMORY(f32x16, f32, 4)
MEMORY(i64x8, i64, 8)
MEMORY(f64x8, f64, 8)

#pragma clang attribute pop
