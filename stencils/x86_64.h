// How x86-64 pins operands, and which immediates and addresses its instructions take.
// The builder defines each operand's registers (INTEGER_x, F32_x, ...) and PLACEHOLDER_kind.
#pragma once

#define FLOAT_CONSTRAINT "x"

#define TAKE_VECTOR(V, Lane, x) PIN(V, V, VECTOR, "x", x)
#define KEEP_VECTOR(x, exit) HOLD("x", x, exit)
#define GIVE_VECTOR(V, Lane, x, value, exit) PUT(V, VECTOR, "x", x, value, exit)

// The kinds of immediate that each family of instructions takes: M(kind, ...).
#define SIGNED_IMMEDIATES(M, ...) M(s8, __VA_ARGS__) M(s32, __VA_ARGS__)
#define ADD_IMMEDIATES SIGNED_IMMEDIATES
#define MULTIPLY_IMMEDIATES SIGNED_IMMEDIATES
#define LOGIC_IMMEDIATES SIGNED_IMMEDIATES
#define COMPARE_IMMEDIATES SIGNED_IMMEDIATES

// For memory of the given size: M(kind, ...), and M(kind, scale, ...).
#define OFFSETS(M, size, ...) M(zero, __VA_ARGS__) SIGNED_IMMEDIATES(M, __VA_ARGS__)
#define INDEXINGS(M, size, ...)                                       \
    OFFSETS(M, size, 1, __VA_ARGS__) OFFSETS(M, size, 2, __VA_ARGS__) \
    OFFSETS(M, size, 4, __VA_ARGS__) OFFSETS(M, size, 8, __VA_ARGS__)
#define INDEXED(T, a, b, scale) ((char *)a + b * scale)

#define SUFFIX_f32 "s"
#define SUFFIX_f64 "d"

#define CASTS_SATURATE 0

#define TRUNCATED(F, a) \
    ({ i64 whole; asm("vcvtts" SUFFIX_##F "2si %1, %0" : "=r"(whole) : "x"(a)); whole; })
#define IS_LOWEST(x) ({ _Bool overflows; asm("cmp $1, %1" : "=@cco"(overflows) : "r"(x)); overflows; })

// Clearing the result first breaks the instruction's false dependence on it.
#define TO_FLOAT(F, a)                                                                      \
    ({                                                                                      \
        F value;                                                                            \
        asm("vxorps %0, %0, %0; vcvtsi2s" SUFFIX_##F " %1, %0, %0" : "=x"(value) : "r"(a)); \
        value;                                                                              \
    })

// clang's own minimum and maximum branch on a sign. The instructions give their second source for
// a NaN or two zeros, so doing both orders and merging the bits needs no branch.
#define BOTH_ORDERS(T, op, merge)                                                   \
    ({                                                                              \
        T value, one, other;                                                        \
        asm("v" op "s" SUFFIX_##T " %3, %4, %1; v" op "s" SUFFIX_##T " %4, %3, %2;" \
            "vorps %1, %2, %0;" merge                                               \
            : "=&x"(value), "=&x"(one), "=&x"(other)                                \
            : "x"(a), "x"(b));                                                      \
        value;                                                                      \
    })
#define MINIMUM(T) BOTH_ORDERS(T, "min", "")
#define MAXIMUM(T) BOTH_ORDERS(T, "max", "vxorps %1, %2, %1; vsubs" SUFFIX_##T " %1, %0, %0")

// In C, clang would turn a >= K into a > K - 1, and the placeholder would be lost.
#define COMPARE_IMMEDIATE(condition, a, placeholder)                                          \
    ({                                                                                        \
        _Bool holds;                                                                          \
        asm("cmp %2, %1" : "=@cc" FLAG_##condition(holds) : "r"(a), "i"((i64)(placeholder))); \
        holds;                                                                                \
    })
#define FLAG_eq "e"
#define FLAG_ne "ne"
#define FLAG_lt "l"
#define FLAG_le "le"
#define FLAG_gt "g"
#define FLAG_ge "ge"
#define FLAG_ltu "b"
#define FLAG_leu "be"
#define FLAG_gtu "a"
#define FLAG_geu "ae"

#define POOLED(T, Lane) \
    VALUE(const_##T##_imm__pooled, T, none, none, none, none, *(const Lane *)cnp_literal - (T){0})
