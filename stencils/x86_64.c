// What C cannot say on x86-64, or says otherwise elsewhere: constants, frames, calls and the context.
//
// r13 holds the context's address above 16 bits of countdown, so one register serves both.
// rax is scratch. The builder defines CONTEXT_field as each field's offset.
#include "stencil.h"

#define CONSTANT(kind, T) VALUE(const_##T##_imm__##kind, T, none, none, none, none, PLACEHOLDER_##kind)

CONSTANT(s32, i32)
CONSTANT(s32, i64)
CONSTANT(u32, i64)
VALUE(const_i64_imm__any, i64, none, none, none, none,
      ({ i64 value; asm("movabs $cnp_immediate, %0" : "=r"(value)); value; }))
POOLED(f32, f32)
POOLED(f64, f64)
POOLED(i32x8, i32)
POOLED(i64x4, i64)
POOLED(f32x8, f32)
POOLED(f64x4, f64)

IMMEDIATE(u32, and, i64, a & b)

// One lea, where imul would take three cycles.
#define TIMES(T, factor) VALUE(mul_##T##_imm__just##factor, T, T, none, none, none, a * factor)
EACH_INTEGER(TIMES, 3)
EACH_INTEGER(TIMES, 5)
EACH_INTEGER(TIMES, 9)

// One move that zero-extends, which is how unsigned narrow arithmetic wraps.
#define LOW_BITS(mask) VALUE(and_i64_imm__just##mask, i64, i64, none, none, none, a & mask)
LOW_BITS(255)
LOW_BITS(65535)
LOW_BITS(4294967295)

// clang picks rol or rorx as it likes, and complements the count for the other.
#define ROTATE(T)                                        \
    VALUE(rotr_##T##_imm__count, T, T, none, none, none, \
          ({ T value; asm("rorx %2, %1, %0" : "=r"(value) : "r"(a), "i"(PLACEHOLDER_count)); value; }))
EACH_INTEGER(ROTATE)

#define A "%" INTEGER_a
#define DST "%" INTEGER_dst
#define FIELD(name, base) TEXT(CONTEXT_##name) "(" base ")"
#define CONTEXT_TO(register) "mov %r13, " register "; shr $16, " register ";"

ASSEMBLY(open_frame, "push %rbp; mov %rsp, %rbp")
ASSEMBLY(reserve_imm__s8, "add $" TEXT(PLACEHOLDER_s8) ", %rsp")
ASSEMBLY(reserve_imm__s32, "add $" TEXT(PLACEHOLDER_s32) ", %rsp")
ASSEMBLY(reserve, "add " A ", %rsp")
ASSEMBLY(close_frame, "leave")
ASSEMBLY(leave, "ret")
ASSEMBLY(jump, "jmp cnp_target")
ASSEMBLY(jump_register, "jmp *" A)
ASSEMBLY(jump_table, "lea cnp_target(%rip), %rax; add (%rax," A ",8), %rax; jmp *%rax")
ASSEMBLY(call, "call cnp_target")
ASSEMBLY(call_register, "call *" A)
ASSEMBLY(clear_vectors, "vzeroupper")

ASSEMBLY(context, CONTEXT_TO(DST))
ASSEMBLY(check_stack, CONTEXT_TO("%rax") "cmp " FIELD(STACK_LIMIT, "%rax") ", %rsp; jb cnp_target")
ASSEMBLY(check_stack_against, "cmp " A ", %rsp; jb cnp_target")
#define COUNT(name, kind, jump) \
    ASSEMBLY(name##_imm__##kind, "add $" TEXT(PLACEHOLDER_##kind) ", %r13w;" jump " cnp_target")
COUNT(count_down, s8, "jc")
COUNT(count_down, s16, "jc")
COUNT(count_out, s8, "jnc")
COUNT(count_out, s16, "jnc")
ASSEMBLY(open_context,
         "mov %rbp, " FIELD(ENTRY_FRAME, A) "; mov %rsp, " FIELD(ENTRY_STACK, A) ";"
         "lea cnp_target(%rip), %rax; mov %rax, " FIELD(ENTRY_RESUME, A) ";"
         "mov " A ", %r13; shl $16, %r13; mov " FIELD(COUNTDOWN, A) ", %r13w")
ASSEMBLY(close_context, CONTEXT_TO("%rax") "mov %r13w, " FIELD(COUNTDOWN, "%rax"))
ASSEMBLY(unwind,
         CONTEXT_TO("%rax") "mov " FIELD(ENTRY_FRAME, "%rax") ", %rbp;"
         "mov " FIELD(ENTRY_STACK, "%rax") ", %rsp; jmp *" FIELD(ENTRY_RESUME, "%rax"))

#define PADDING(bytes) ASSEMBLY(pad##bytes, ".nops " #bytes)
PADDING(1) PADDING(2) PADDING(3) PADDING(4) PADDING(5) PADDING(6) PADDING(7) PADDING(8)
