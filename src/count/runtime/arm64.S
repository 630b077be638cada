/* The ways into the runtime. They keep every general register and the flags: a compiler that sees a
 * function's code may count on the ones that it leaves alone, and assembly passes values even in
 * x16 and x17. The C code uses no others, and not x18. */
#include "count/layout.h"

    .arch armv8-a+sve

/* Calls `function` with the address of a struct entry_frame, whose last four words are on the stack
 * already. Its result is left in x17. */
.macro call_keeping_registers function
    stp x0, x1, [sp, #-144]!
    .cfi_adjust_cfa_offset 144
    stp x2, x3, [sp, #16]
    stp x4, x5, [sp, #32]
    stp x6, x7, [sp, #48]
    stp x8, x9, [sp, #64]
    stp x10, x11, [sp, #80]
    stp x12, x13, [sp, #96]
    stp x14, x15, [sp, #112]
    mrs x16, nzcv
    str x16, [sp, #128]
    mov x0, sp
    bl \function
    mov x17, x0
    ldr x16, [sp, #128]
    msr nzcv, x16
    ldp x14, x15, [sp, #112]
    ldp x12, x13, [sp, #96]
    ldp x10, x11, [sp, #80]
    ldp x8, x9, [sp, #64]
    ldp x6, x7, [sp, #48]
    ldp x4, x5, [sp, #32]
    ldp x2, x3, [sp, #16]
    ldp x0, x1, [sp], #144
    .cfi_adjust_cfa_offset -144
.endm

    .text
/* A detour has pushed x16, x17 and two spare words, and has its probe's number in x17. If the C code
 * gives a stub, that calls the target in the caller's stead. */
    .globl dwell_count_entry
    .type dwell_count_entry, %function
dwell_count_entry:
    .cfi_startproc
    .cfi_def_cfa_offset COUNT_ARM64_PUSHED_BYTES
    stp x17, x30, [sp, #16]
    .cfi_offset x30, -8
    call_keeping_registers dwell_count_call
    cbz x17, 1f
    mov x30, x17
    ldp x16, x17, [sp], #16
    .cfi_def_cfa_offset 16
    br x30
    .cfi_def_cfa_offset COUNT_ARM64_PUSHED_BYTES
/* A function's moved instructions follow one that pops the two registers. Any other target is a
 * function in C, which expects nothing in them. */
1:  ldr x16, [sp, #16]
    ldr w17, [x16, #-4]!
    ldr w30, 3f
    eor w17, w17, w30
    ldr x30, [sp, #24]
    cbnz w17, 2f
    br x16
2:  add x16, x16, #4
    add sp, sp, #COUNT_ARM64_PUSHED_BYTES
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    br x16
    .cfi_endproc
3:  .word COUNT_ARM64_POP
    .size dwell_count_entry, . - dwell_count_entry

/* The link register is 8 bytes into a stub. */
    .globl dwell_count_exit
    .hidden dwell_count_exit
    .type dwell_count_exit, %function
dwell_count_exit:
    .cfi_startproc
    ldr x30, [x30, #COUNT_STUB_TARGET - 8]
    stp x16, x17, [sp, #-32]!
    .cfi_def_cfa_offset 32
    str x30, [sp, #24]
    .cfi_offset x30, -8
    call_keeping_registers dwell_count_return
    ldr x30, [sp, #24]
    .cfi_restore x30
    ldp x16, x17, [sp], #32
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
    .size dwell_count_exit, . - dwell_count_exit

.macro move_vectors instruction
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \instruction z\number, [sp, #2 + \number, mul vl]
    .endr
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    \instruction p\number, [sp, #\number, mul vl]
    .endr
.endm

.macro system_call
    ldr x8, [x0]
    ldp x4, x5, [x0, #40]
    ldp x2, x3, [x0, #24]
    ldp x0, x1, [x0, #8]
    svc #0
.endm

/* A system call clears what SVE has beyond NEON's registers, which may hold arguments. The frame
 * record is for the stack of a thread that waits here, whose link register cannot be read. */
    .globl dwell_count_system_call
    .hidden dwell_count_system_call
    .type dwell_count_system_call, %function
dwell_count_system_call:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    tbnz w1, #0, 1f
    system_call
    b 2f
    .cfi_def_cfa_register x29
1:  addvl sp, sp, #-17
    addvl sp, sp, #-17
    move_vectors str
    /* Nor can its frame pointer, so the CFA is a copy of that: breg sp + 0; deref; plus_uconst 16 */
    str x29, [sp, #-16]!
    .cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16
    system_call
    add sp, sp, #16
    .cfi_def_cfa x29, 16
    move_vectors ldr
    mov sp, x29
    .cfi_def_cfa_register sp
2:  ldp x29, x30, [sp], #16
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
    .size dwell_count_system_call, . - dwell_count_system_call

/* For the program's own unwinder, a stub is a frame of no size whose caller is in the stub. Frames
 * are told apart by their CFA, so it claims one that no real frame has. The link register says which
 * stub it is, but only by its low 36 bits: the function that was called may have signed it. A signal
 * may find it with two words on the stack, or find no stub in that register, which ends the walk. */
    .section .stubs, "aw", %nobits
    .balign COUNT_STUB_BYTES
    .cfi_startproc simple
    .cfi_personality 0x1b, dwell_count_unwind
    .cfi_def_cfa sp, 1
    /* val_expression sp: breg x30 + 0; lit31; and; lit0; eq; lit4; shl; breg sp + 0; plus */
    .cfi_escape 0x16, 31, 11, 0x8e, 0, 0x4f, 0x1a, 0x30, 0x29, 0x34, 0x24, 0x8f, 0, 0x22
    /* val_expression x30: const8u COUNT_ARM64_STUBS_BLANK; breg x30 + 0; over; minus; */
    .cfi_escape 0x16, 30, 37, 0x0e, 0x64, 0x77, 0x65, 0x6c, 0x6c, 0xff, 0xfe, 0xfd, 0x8e, 0, 0x14, 0x1c
    /* const8u 0xfffffffe0; and; dup; lit24; shr; bra 7; */
    .cfi_escape 0x0e, 0xe0, 0xff, 0xff, 0xff, 0x0f, 0, 0, 0, 0x1a, 0x12, 0x48, 0x25, 0x28, 7, 0
    /* plus; plus_uconst target; deref; skip 1; lit0 */
    .cfi_escape 0x22, 0x23, COUNT_STUB_TARGET, 0x06, 0x2f, 1, 0, 0x30
    .skip COUNT_DETOURS_OFFSET - COUNT_STUBS_OFFSET
    .cfi_endproc

#if COUNT_DETOURS_OFFSET - COUNT_STUBS_OFFSET != 1 << 24 || COUNT_STUB_BYTES != 32
#error "the expressions above assume these sizes"
#endif

    .section .note.GNU-stack, "", %progbits
