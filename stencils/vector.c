// Vector arithmetic, comparisons, conversions and lanes. Loads, stores and moves are in memory.c.
#include "lanewise.h"

// M(V, the type of a lane, the type of a comparison, ...)
#define INTEGER_VECTORS(M) M(i32x8, i32, i32x8) M(i64x4, i64, i64x4)
#define FLOAT_VECTORS(M) M(f32x8, f32, i32x8) M(f64x4, f64, i64x4)

#define SUM(V, Mask, a, b) ((a) + (b))

#if defined(__x86_64__)
// AVX2 cannot convert 64-bit lanes. Each half becomes a double exactly, by joining an exponent.
#define TO_DOUBLES(a)                                                                      \
    ((f64x4)(UNSIGNED(i64x4, a) >> 32 ^ 0x4530000080000000) - (0x1p84 + 0x1p63 + 0x1p52) + \
     (f64x4)((a & 0xFFFFFFFF) | 0x4330000000000000))
// The instruction gives the lowest integer for all that is out of range.
#define TO_INTEGERS(a) ((__builtin_ia32_cvttps2dq256(a) ^ (a >= 0x1p31f)) & (a == a))
#define SIGNS(V, T) SIGN_BITS(u8, V, T)
// Given the choice, clang leaves this mask in memory. In plain C it would load it first.
#define MASKED(V, instruction, a, mask) \
    ({ V masked; asm(instruction " %2, %1, %0" : "=x"(masked) : "x"(a), "xm"(mask)); masked; })
#define NEGATED(V, a) MASKED(V, "vxorps", a, -(V){0})
#define MAGNITUDE(V, Mask, a) MASKED(V, "vandps", a, ~(Mask)(-(V){0}))
#define COPYSIGN(V, Mask, a, b) \
    (V)((Mask)a ^ MASKED(Mask, "vandps", (Mask)a ^ (Mask)b, -(V){0}))
#define STORE_WHERE(T) asm volatile("vmaskmovps %2, %1, (%0)" ::"r"(a), "x"(b), "x"(c) : "memory")
// As a plain conversion this brings a constant of two bytes, which a stencil cannot have.
#define LOW_BYTES_OF_HALVES ((i32x8){0x80800800, 0, 0, 0, 0x08008080})
#define LOW_BYTES(R, c)                                                                    \
    ({                                                                                     \
        i32x8 all = MASKED(i32x8, "vpshufb", c, LOW_BYTES_OF_HALVES);                      \
        (R)(__builtin_shufflevector(all, all, 0, 1, 2, 3) |                                \
            __builtin_shufflevector(all, all, 4, 5, 6, 7))[0];                             \
    })
#else
#define NEGATED(V, a) -a
#define STORE_WHERE(T)                                                 \
    _Pragma("unroll") for (int n = 0; n < 32 / sizeof(T); n++) {       \
        if (b[n]) __builtin_memcpy((T *)a + n, &(T){c[n]}, sizeof(T)); \
    }
#define MAGNITUDE(V, Mask, a) __builtin_elementwise_abs(a)
#define COPYSIGN(V, Mask, a, b) __builtin_elementwise_copysign(a, b)
#define TO_DOUBLES(a) __builtin_convertvector(a, f64x4)
#define TO_INTEGERS(a) SATURATED(f32x8, i32x8, 0x1p31f, __INT_MAX__)
// clang's own way needs a pooled constant. Each lane's sign joins the one below, by halves.
#define SIGNS(V, T)                                                                     \
    ({                                                                                  \
        unsigned_##V bits = UNSIGNED(V, a) >> (WIDTH(T) - 1);                           \
        unsigned_i64x4 pairs = (unsigned_i64x4)bits;                                    \
        if (sizeof(T) == 4) pairs += pairs >> 31;                                       \
        int step = 8 / sizeof(T);                                                       \
        __auto_type halves = __builtin_shufflevector(pairs, pairs, 0, 1) +              \
                             (__builtin_shufflevector(pairs, pairs, 2, 3) << 2 * step); \
        (u8)(halves[0] + (halves[1] << step));                                          \
    })
#define LOW_BYTES(R, c) __builtin_convertvector(c, R)
#endif

#define SHUFFLES(V, T, Mask)                                              \
    EFFECT(storewhere_##V, i64, Mask, V, STORE_WHERE(T))                  \
    BINARY(alternate, V, __builtin_shufflevector(a, b, ALTERNATE_##Mask)) \
    BINARY(ziplow, V, __builtin_shufflevector(a, b, ZIP_##Mask(0)))       \
    BINARY(ziphigh, V, __builtin_shufflevector(a, b, ZIP_##Mask(1)))      \
    UNARY(reverse, V, __builtin_shufflevector(a, a, BACKWARDS_##Mask))
#define ALTERNATE_i32x8 0, 2, 4, 6, 9, 11, 13, 15
#define ALTERNATE_i64x4 0, 2, 5, 7
#define ZIPPED(lanes, half, n) lanes / 2 * half + n, lanes + lanes / 2 * half + n
#define ZIP_i32x8(half) \
    ZIPPED(8, half, 0), ZIPPED(8, half, 1), ZIPPED(8, half, 2), ZIPPED(8, half, 3)
#define ZIP_i64x4(half) ZIPPED(4, half, 0), ZIPPED(4, half, 1)
#define BACKWARDS_i32x8 7, 6, 5, 4, 3, 2, 1, 0
#define BACKWARDS_i64x4 3, 2, 1, 0

LANEWISE(i32x8, i32, f32x8, f32)
LANEWISE(i64x4, i64, f64x4, f64)
INTEGER_VECTORS(SHUFFLES)
FLOAT_VECTORS(SHUFFLES)

// For vectorised loops that divide by a constant.
#define WIDENED(T, x) __builtin_convertvector(x, T __attribute__((vector_size(64))))
#define HIGH_HALVES(T, a, b) __builtin_convertvector(WIDENED(T, a) * WIDENED(T, b) >> 32, i32x8)
BINARY(mulh, i32x8, HIGH_HALVES(i64, a, b))
BINARY(mulhu, i32x8, HIGH_HALVES(u64, UNSIGNED(i32x8, a), UNSIGNED(i32x8, b)))

// For vectorised loops over bytes and halfwords, which an i32x8 holds side by side.
#define PACKED(op, E, ...)                                                        \
    BINARY(op, i32x8, ({                                                          \
               typedef E Elements __attribute__((vector_size(32)));               \
               const Elements x = (Elements)a, y = (Elements)b;                   \
               (i32x8)(__VA_ARGS__);                                              \
           }))
#define PACKED_OPS(bits)                                              \
    PACKED(add##bits, u##bits, x + y)                                 \
    PACKED(sub##bits, u##bits, x - y)                                 \
    PACKED(adds##bits, i##bits, __builtin_elementwise_add_sat(x, y))  \
    PACKED(subs##bits, i##bits, __builtin_elementwise_sub_sat(x, y))  \
    PACKED(addsu##bits, u##bits, __builtin_elementwise_add_sat(x, y)) \
    PACKED(subsu##bits, u##bits, __builtin_elementwise_sub_sat(x, y)) \
    PACKED(min##bits, i##bits, __builtin_elementwise_min(x, y))       \
    PACKED(max##bits, i##bits, __builtin_elementwise_max(x, y))       \
    PACKED(minu##bits, u##bits, __builtin_elementwise_min(x, y))      \
    PACKED(maxu##bits, u##bits, __builtin_elementwise_max(x, y))      \
    PACKED(eq##bits, u##bits, x == y)                                 \
    PACKED(gt##bits, i##bits, x > y)
PACKED_OPS(8)
PACKED_OPS(16)
PACKED(mul16, u16, x * y)
PACKED(mulhu16, u16, __builtin_convertvector(WIDENED(u32, x) * WIDENED(u32, y) >> 16, Elements))
UNARY(widen8, i32x8, (a & 0xFF) | (a & 0xFF00) << 8)
UNARY(narrow8, i32x8, (a & 0xFF) | (a >> 8 & 0xFF00))

SHIFT_BY(shr, i32x8, a >> PLACEHOLDER_count)
#if !defined(__x86_64__)  // AVX2 has no shr for 64-bit lanes
SHIFT_BY(shr, i64x4, a >> PLACEHOLDER_count)
#endif

// Lanes out of range convert as 0, and then take the bits of the bound that they passed.
#define SATURATED(Floats, Mask, bound, highest)                                                  \
    (__builtin_convertvector((Floats)((Mask)a & (__builtin_elementwise_abs(a) < bound)), Mask) | \
     ((a >= bound) & highest) | ((a <= -bound) & ~highest))

CONVERSION(convsat, f32x8, i32x8, TO_INTEGERS(a))
CONVERSION(convsat, f64x4, i64x4, SATURATED(f64x4, i64x4, 0x1p63, __LONG_MAX__))
// For vectorised loops, which use no result that was out of range.
CONVERSION(conv, f32x8, i32x8, __builtin_convertvector(a, i32x8))
CONVERSION(conv, i32x8, f32x8, __builtin_convertvector(a, f32x8))
CONVERSION(conv, i64x4, f64x4, TO_DOUBLES(a))

#define LANE(V, T, n)                                     \
    VALUE(lane_##V##_at##n, T, V, none, none, none, a[n]) \
    VALUE(setlane_##V##_at##n, V, V, T, none, none, ({ V changed = a; changed[n] = b; changed; }))
#define FOUR_LANES(V, T) LANE(V, T, 0) LANE(V, T, 1) LANE(V, T, 2) LANE(V, T, 3)
#define EIGHT_LANES(V, T) FOUR_LANES(V, T) LANE(V, T, 4) LANE(V, T, 5) LANE(V, T, 6) LANE(V, T, 7)

EIGHT_LANES(i32x8, i32)
EIGHT_LANES(f32x8, f32)
FOUR_LANES(i64x4, i64)
FOUR_LANES(f64x4, f64)

// The upper half joins the lower, until one lane is left.
#define REDUCTION(op, V, T, Mask, COMBINE)                                                  \
    VALUE(op##_##V, T, V, none, none, none, ({                                              \
              V low = a;                                                                    \
              _Pragma("unroll") for (int half = 16 / sizeof(T); half; half /= 2) {          \
                  V high = low;                                                             \
                  _Pragma("unroll") for (int n = 0; n < half; n++) high[n] = low[n + half]; \
                  low = COMBINE(V, Mask, low, high);                                        \
              }                                                                             \
              low[0];                                                                       \
          }))
#define ACROSS(V, T, Mask, MIN, MAX) \
    REDUCTION(hadd, V, T, Mask, SUM) \
    REDUCTION(hmin, V, T, Mask, MIN) \
    REDUCTION(hmax, V, T, Mask, MAX)
#define ACROSS_INTEGERS(V, T, Mask) ACROSS(V, T, Mask, INTEGER_MIN, INTEGER_MAX)
#define ACROSS_FLOATS(V, T, Mask) ACROSS(V, T, Mask, FLOAT_MIN, FLOAT_MAX)

INTEGER_VECTORS(ACROSS_INTEGERS)
FLOAT_VECTORS(ACROSS_FLOATS)

// Loads and stores of narrower elements, one for each lane, for vectorised loops.
#define ELEMENTS(E, V) E __attribute__((vector_size(32 / sizeof((V){0}[0]) * sizeof(E))))
#define RUN_AT(E, V) \
    ((struct __attribute__((packed, may_alias)) { ELEMENTS(E, V) run; } *)a)->run
#define WIDENING_LOAD(E, V)                                        \
    VALUE(load_##E##_to_##V##_imm__zero, V, i64, none, none, none, \
          __builtin_convertvector(RUN_AT(E, V), V))
#define STORE_RUN(E, V, ...) \
    EFFECT(store_##E##_to_##V##_imm__zero, i64, none, V, RUN_AT(E, V) = (__VA_ARGS__))
#define NARROWING_STORE(E, V) STORE_RUN(E, V, __builtin_convertvector(c, ELEMENTS(E, V)))
#define WIDENING_LOADS(bits, V) WIDENING_LOAD(i##bits, V) WIDENING_LOAD(u##bits, V)

WIDENING_LOADS(8, i32x8)
WIDENING_LOADS(16, i32x8)
WIDENING_LOADS(8, i64x4)
WIDENING_LOADS(16, i64x4)
WIDENING_LOADS(32, i64x4)
WIDENING_LOAD(f32, f64x4)
NARROWING_STORE(i8, i32x8)
NARROWING_STORE(i16, i32x8)
NARROWING_STORE(i16, i64x4)
NARROWING_STORE(i32, i64x4)
NARROWING_STORE(f32, f64x4)
STORE_RUN(i8, i64x4, LOW_BYTES(ELEMENTS(i8, i64x4), c))

// For f32 arithmetic in a vectorised loop over 64-bit elements.
UNARY(single, f64x4,
      __builtin_convertvector(__builtin_convertvector(a, ELEMENTS(f32, f64x4)), f64x4))
