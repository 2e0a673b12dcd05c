// Loads, stores, moves and constants.
#include "memory.h"

#define LOADS(op, T, Held, size) \
    OFFSETS(LOAD, size, op, T, Held) INDEXINGS(INDEXED_LOAD, size, op, T, Held)
#define ACCESSES(T, Held, size) \
    LOADS(load, T, Held, size) OFFSETS(STORE, size, T, Held) INDEXINGS(INDEXED_STORE, size, T, Held)
#define VECTOR_ACCESSES(T) ACCESSES(T, T, 32)

ACCESSES(i8, i64, 1)
ACCESSES(i16, i64, 2)
ACCESSES(i32, i32, 4)
ACCESSES(i64, i64, 8)
ACCESSES(f32, f32, 4)
ACCESSES(f64, f64, 8)
LOADS(load, u8, i64, 1)
LOADS(load, u16, i64, 2)
LOADS(load, u32, i64, 4)
LOADS(loadsext, i32, i64, 4)
EACH_VECTOR(VECTOR_ACCESSES)

EACH_INTEGER(MOVE)
EACH_FLOAT(MOVE)
EACH_VECTOR(MOVE)
EACH_INTEGER(ZERO)
EACH_FLOAT(ZERO)
EACH_VECTOR(ZERO)
