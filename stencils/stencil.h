// What a stencil is made of. Each is one function that finds its operands in placeholder
// registers, and ends by jumping to the next stencil or to its target.
//
// A stencil is named FORM or FORM__VARIANT. The variants of a form do the same thing:
//   - one that is named after an immediate (s8, u32, zero, just3, ...) serves the values that fit it;
//   - one that ends in over_a, over_c or over_d writes its result over that source.
// cnp/codegen/forms.py says how forms are named, and what their operands are.
#pragma once

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef float f32;
typedef double f64;
typedef i32 i32x8 __attribute__((vector_size(32)));
typedef i64 i64x4 __attribute__((vector_size(32)));
typedef f32 f32x8 __attribute__((vector_size(32)));
typedef f64 f64x4 __attribute__((vector_size(32)));

#define JOIN(a, b) JOIN_(a, b)
#define JOIN_(a, b) a##b
#define TEXT(x) TEXT_(x)
#define TEXT_(x) #x

typedef u32 unsigned_i32;
typedef u64 unsigned_i64;
typedef u32 unsigned_i32x8 __attribute__((vector_size(32)));
typedef u64 unsigned_i64x4 __attribute__((vector_size(32)));
#define UNSIGNED(T, x) ((unsigned_##T)(x))
#define WIDTH(T) (8 * (int)sizeof(T))

// The holes that relocations mark.
#define CONTINUATION __attribute__((preserve_none, visibility("hidden"))) void
extern CONTINUATION cnp_next(void), cnp_target(void);
extern __attribute__((visibility("hidden"))) const char cnp_immediate[];
extern __attribute__((visibility("hidden"))) const char cnp_literal[8];  // the immediate, pooled

#include "operands.h"
#if defined(__x86_64__)
#include "x86_64.h"
#elif defined(__aarch64__)
#include "aarch64.h"
#endif

// Operand lists. Sources stay in use up to every exit, so that clang leaves them as they were.
#define TAKE(T, x) TAKE_##T(x)
#define KEEP(T, x, exit) KEEP_##T(x, exit)
#define TAKE_none(x)
#define KEEP_none(x, exit)
#define TAKE_ALL(A, B, C, D) TAKE(A, a) TAKE(B, b) TAKE(C, c) TAKE(D, d)
#define KEEP_ALL(A, B, C, D, exit) KEEP(A, a, exit) KEEP(B, b, exit) KEEP(C, c, exit) KEEP(D, d, exit)
#define GO(exit) __attribute__((musttail)) return cnp_##exit();

#define STENCIL(name) __attribute__((preserve_none)) void name(void)

// The result goes to the register of `home`; `kept` lists the other sources' types.
#define RESULT_IN(name, home, R, taken, kept, ...)                  \
    STENCIL(name) {                                                 \
        TAKE_ALL taken R result = (__VA_ARGS__);                    \
        GIVE_##R(home, result, next) KEEP_EACH(kept, next) GO(next) \
    }
#define KEEP_EACH(types, exit) KEEP_EACH_(UNPACK types, exit)
#define KEEP_EACH_(...) KEEP_ALL(__VA_ARGS__)
#define UNPACK(...) __VA_ARGS__

// dst = an expression of sources of types A, B, C and D, where `none` is no source.
#define VALUE(name, R, A, B, C, D, ...) \
    RESULT_IN(name, dst, R, (A, B, C, D), (A, B, C, D), __VA_ARGS__)
// The same with a second variant that overwrites a. The builder drops that where it gains nothing.
#define OPERATION(name, over, T, B, C, ...)    \
    VALUE(name, T, T, B, C, none, __VA_ARGS__) \
    RESULT_IN(JOIN(name, over), a, T, (T, B, C, none), (none, B, C, none), __VA_ARGS__)

#define UNARY(op, T, ...) OPERATION(op##_##T, __over_a, T, none, none, __VA_ARGS__)
#define BINARY(op, T, ...) OPERATION(op##_##T, __over_a, T, T, none, __VA_ARGS__)
#define CONVERSION(op, T, R, ...) VALUE(op##_##T##_to_##R, R, T, none, none, none, __VA_ARGS__)
// As BINARY, where b is an immediate of the given kind.
#define IMMEDIATE(kind, op, T, ...)                              \
    OPERATION(op##_##T##_imm__##kind, _over_a, T, none, none, ({ \
                  const T b = (T)PLACEHOLDER_##kind;             \
                  __VA_ARGS__;                                   \
              }))

#define EFFECT(name, A, B, C, ...) \
    STENCIL(name) { TAKE_ALL(A, B, C, none) __VA_ARGS__; KEEP_ALL(A, B, C, none, next) GO(next) }

// Its sources are not kept: where they are equal, clang would copy one over the other.
#define BRANCH(name, A, B, ...) \
    STENCIL(name) { TAKE_ALL(A, B, none, none) if (__VA_ARGS__) GO(target) GO(next) }

// dst = an expression, unless `fails` holds: then the target is a trap, which needs no register.
#define TRAPPING(name, R, A, B, fails, ...)                                   \
    STENCIL(name) {                                                           \
        TAKE_ALL(A, B, none, none)                                            \
        if (__builtin_expect(fails, 0)) GO(target)                            \
        R result = (__VA_ARGS__);                                             \
        GIVE_##R(dst, result, next) KEEP_ALL(A, B, none, none, next) GO(next) \
    }

// This ends as it is written: where it goes on, it is by falling into the next stencil.
#define ASSEMBLY(name, text) __attribute__((naked)) void name(void) { asm(text); }

// An integer that clang can assume nothing about.
#define OPAQUE(x) ({ __auto_type copy = x; asm volatile("" : "+r"(copy)); copy; })

#define EACH_INTEGER(M, ...) M(i32, ##__VA_ARGS__) M(i64, ##__VA_ARGS__)
#define EACH_FLOAT(M, ...) M(f32, ##__VA_ARGS__) M(f64, ##__VA_ARGS__)
#define EACH_VECTOR(M, ...) \
    M(i32x8, ##__VA_ARGS__) M(i64x4, ##__VA_ARGS__) M(f32x8, ##__VA_ARGS__) M(f64x4, ##__VA_ARGS__)
