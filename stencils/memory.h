// One load, store, move or zero, of any type.
#pragma once
#include "stencil.h"

#define AT(T, address) (((struct __attribute__((packed, may_alias)) { T value; } *)(address))->value)

#define LOAD(kind, op, T, Held) \
    VALUE(op##_##T##_imm__##kind, Held, i64, none, none, none, AT(T, a + PLACEHOLDER_##kind))
#define STORE(kind, T, Held) \
    EFFECT(store_##T##_imm__##kind, i64, none, Held, AT(T, a + PLACEHOLDER_##kind) = c)

#define ELEMENT(T, kind, scale) AT(T, INDEXED(T, a, b, scale) + PLACEHOLDER_##kind)
#define INDEXED_LOAD(kind, scale, op, T, Held) \
    VALUE(op##_##T##_by##scale##_imm__##kind, Held, i64, i64, none, none, ELEMENT(T, kind, scale))
#define INDEXED_STORE(kind, scale, T, Held) \
    EFFECT(store_##T##_by##scale##_imm__##kind, i64, i64, Held, ELEMENT(T, kind, scale) = c)

#define MOVE(T) VALUE(mov_##T, T, T, none, none, none, a)
#define ZERO(T) VALUE(const_##T##_imm__zero, T, none, none, none, none, (T){0})
