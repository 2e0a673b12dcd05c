// The vector ops that work lane by lane, for vectors of any width.
// The file that expands LANEWISE defines NEGATED, MAGNITUDE, COPYSIGN and SIGNS.
#pragma once
#include "stencil.h"

#define LANES(V) (sizeof(V) / sizeof((V){0}[0]))
#define BLEND(V, Mask, test, yes, no) ((V)(((test) & (Mask)(yes)) | (~(test) & (Mask)(no))))

#define INTEGER_MIN(V, Mask, a, b) __builtin_elementwise_min(a, b)
#define INTEGER_MAX(V, Mask, a, b) __builtin_elementwise_max(a, b)

#if defined(__x86_64__)
// Each order is one instruction, and they differ only for a NaN or two zeros. Merging their bits
// settles both cases, in half the instructions that clang's own minimum and maximum take.
#define PICK(V, Mask, a, sign, b) ((Mask)BLEND(V, Mask, a sign b, a, b))
#define FLOAT_MIN(V, Mask, a, b) ((V)(PICK(V, Mask, a, <, b) | PICK(V, Mask, b, <, a)))
#define FLOAT_MAX(V, Mask, a, b)                            \
    ((V)(PICK(V, Mask, a, >, b) | PICK(V, Mask, b, >, a)) - \
     (V)(PICK(V, Mask, a, >, b) ^ PICK(V, Mask, b, >, a)))
// Horner's rule has no more use for the first factor, so that is what the short fma overwrites.
#define FMA(V) OPERATION(fma_##V, __over_a, V, V, V, __builtin_elementwise_fma(a, b, c))
#define SIGN_BITS(R, V, T)                                                         \
    ({                                                                             \
        typedef _Bool Flags __attribute__((ext_vector_type(LANES(V))));            \
        R bits = __builtin_bit_cast(R, __builtin_convertvector(a < 0, Flags));     \
        bits & ((1 << LANES(V)) - 1);                                              \
    })
#else
#define FLOAT_MIN(V, Mask, a, b) __builtin_elementwise_minimum(a, b)
#define FLOAT_MAX(V, Mask, a, b) __builtin_elementwise_maximum(a, b)
#define FMA(V)                                                              \
    VALUE(fma_##V, V, V, V, V, none, __builtin_elementwise_fma(a, b, c))    \
    RESULT_IN(fma_##V##__over_c, c, V, (V, V, V, none), (V, V, none, none), \
              __builtin_elementwise_fma(a, b, c))
#endif

#define ARITHMETIC(V, T)  \
    BINARY(add, V, a + b) \
    BINARY(sub, V, a - b) \
    BINARY(mul, V, a * b) \
    VALUE(splat_##V, V, T, none, none, none, a - (V){0})

#define INTEGER_ARITHMETIC(V, T, Mask)                           \
    BINARY(and, V, a & b)                                        \
    BINARY(or, V, a | b)                                         \
    BINARY(xor, V, a ^ b)                                        \
    UNARY(neg, V, -a)                                            \
    UNARY(abs, V, __builtin_elementwise_abs(a))                  \
    UNARY(not, V, ~a)                                            \
    BINARY(min, V, INTEGER_MIN(V, Mask, a, b))                   \
    BINARY(max, V, INTEGER_MAX(V, Mask, a, b))                   \
    BINARY(shl, V, a << (b & (WIDTH(T) - 1)))                    \
    BINARY(shr, V, a >> (b & (WIDTH(T) - 1)))                    \
    BINARY(shru, V, (V)(UNSIGNED(V, a) >> (b & (WIDTH(T) - 1)))) \
    VALUE(signs_##V, T, V, none, none, none, SIGNS(V, T))

#define FLOAT_ARITHMETIC(V, T, Mask)                \
    BINARY(div, V, a / b)                           \
    BINARY(min, V, FLOAT_MIN(V, Mask, a, b))        \
    BINARY(max, V, FLOAT_MAX(V, Mask, a, b))        \
    BINARY(lesser, V, BLEND(V, Mask, a < b, a, b))  \
    BINARY(greater, V, BLEND(V, Mask, a > b, a, b)) \
    BINARY(copysign, V, COPYSIGN(V, Mask, a, b))    \
    FMA(V)                                          \
    UNARY(neg, V, NEGATED(V, a))                    \
    UNARY(abs, V, MAGNITUDE(V, Mask, a))            \
    UNARY(sqrt, V, __builtin_elementwise_sqrt(a))   \
    UNARY(floor, V, __builtin_elementwise_floor(a)) \
    UNARY(ceil, V, __builtin_elementwise_ceil(a))   \
    UNARY(trunc, V, __builtin_elementwise_trunc(a)) \
    UNARY(nearest, V, __builtin_elementwise_roundeven(a))

#define SHIFT_BY(op, V, ...) VALUE(op##_##V##_imm__count, V, V, none, none, none, (V)(__VA_ARGS__))

#define CHOICE(name, R, V, B, Mask, test) VALUE(name, R, V, B, R, R, BLEND(R, Mask, test, c, d))
#define COMPARISON(V, Mask, Floats, condition, test)                     \
    VALUE(compare_##condition##_##V, Mask, V, V, none, none, test)       \
    CHOICE(select_##condition##_##V##_to_##Mask, Mask, V, V, Mask, test) \
    CHOICE(select_##condition##_##V##_to_##Floats, Floats, V, V, Mask, test)
#define ORDERINGS(V, Mask, Floats, suffix, a, b)    \
    COMPARISON(V, Mask, Floats, lt##suffix, a < b)  \
    COMPARISON(V, Mask, Floats, le##suffix, a <= b) \
    COMPARISON(V, Mask, Floats, gt##suffix, a > b)  \
    COMPARISON(V, Mask, Floats, ge##suffix, a >= b)
#define SIGNED_COMPARISONS(V, Mask, Floats) \
    COMPARISON(V, Mask, Floats, eq, a == b) \
    COMPARISON(V, Mask, Floats, ne, a != b) \
    ORDERINGS(V, Mask, Floats, , a, b)
#define BY_ZERO(Mask, Floats, condition, test)                                              \
    CHOICE(select_##condition##_##Mask##_to_##Mask##_imm__zero, Mask, Mask, none, Mask, test) \
    CHOICE(select_##condition##_##Mask##_to_##Floats##_imm__zero, Floats, Mask, none, Mask, test)
#define COMPARISONS(Mask, Floats)                                                    \
    SIGNED_COMPARISONS(Floats, Mask, Floats)                                         \
    SIGNED_COMPARISONS(Mask, Mask, Floats)                                           \
    ORDERINGS(Mask, Mask, Floats, u, UNSIGNED(Mask, a), UNSIGNED(Mask, b))           \
    BY_ZERO(Mask, Floats, ne, a != 0)                                                \
    BY_ZERO(Mask, Floats, lt, a < 0)

// For integer lanes I of type T, and float lanes F of type E, which is as wide.
#define LANEWISE(I, T, F, E)                               \
    ARITHMETIC(I, T)                                       \
    ARITHMETIC(F, E)                                       \
    INTEGER_ARITHMETIC(I, T, I)                            \
    FLOAT_ARITHMETIC(F, E, I)                              \
    SHIFT_BY(shl, I, a << PLACEHOLDER_count)               \
    SHIFT_BY(shru, I, UNSIGNED(I, a) >> PLACEHOLDER_count) \
    COMPARISONS(I, F)
