// ARM64 code in the shapes that gcc and clang give it, for a profile that is written and not run.
//
// A comment "CASE: COUNT [CALL...]" gives its line so many samples in that case, under the calls
// with those labels. "CASE advised" marks the line that is to get advice.
        .arch armv8.5-a+sve
        .text

        .macro function name
        .type \name, %function
\name:  .cfi_startproc
        .endm

        .macro end name
        .cfi_endproc
        .size \name, . - \name
        .endm

        .macro enter
        stp     x29, x30, [sp, #-32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        mov     x29, sp
        stp     x19, x20, [sp, #16]
        .endm

        .macro leave
        ldp     x19, x20, [sp, #16]
        ldp     x29, x30, [sp], #32
        ret
        .endm

function listed
        paciasp
        enter
        adrp    x19, :got:strlen
        ldr     x19, [x19, :got_lo12:strlen]
1:      ldr     x1, 2f
        ldaddal x1, x2, [x0]                    // listed: 40
        ld1w    z0.s, p0/z, [x0, x1, lsl #2]
        fmla    z1.s, p0/m, z0.s, z2.s
        bl      usleep
        tbz     w0, #3, 1b                      // listed: 60
        ldp     x29, x30, [sp], #32
        retaa
2:      .word   0x17fffffe, 0x94000000          // Would be a jump back and a call.
end listed

function hashing
1:      ldr     x3, [x0], #8
        udiv    x4, x3, x2                      // hashing advised
        msub    x4, x4, x2, x3                  // hashing: 90
        str     x4, [x1], #8                    // hashing: 10
        cmp     x0, x5
        b.ne    1b
        ret
end hashing

function dividing
1:      ldr     d1, [x0], #8
        fdiv    d0, d2, d1                      // dividing advised
        str     d0, [x1], #8                    // dividing: 100
        cbnz    x0, 1b
        ret
end dividing

function dotting
        movi    v0.2s, #0
1:      ldr     s1, [x0], #4                    // dotting: 30
        ldr     s2, [x1], #4
        subs    x2, x2, #1
        fmadd   s0, s1, s2, s0                  // dotting advised
        b.ne    1b                              // dotting: 70
        ret
end dotting

function greatest
1:      ldr     d1, [x0], #8
        fcmpe   d1, d0
        fcsel   d0, d1, d0, gt                  // greatest advised
        cmp     x0, x1                          // greatest: 100
        b.ne    1b
        ret
end greatest

function striding
1:      ldr     d1, [x0]
        add     x0, x0, #1, lsl #12
        fmul    d1, d1, d0                      // striding advised
        str     d1, [x1], #8                    // striding: 100
        cmp     x0, x2
        b.ne    1b
        ret
end striding

function exponentials
        enter
1:      ldr     d0, [x19]
        bl      exp                             // exponentials advised
        str     d0, [x19], #8                   // exponentials: 100
        cmp     x19, x20
        b.ne    1b
        leave
end exponentials

// Each lap loads what the one before stored.
function quiet_recurrence
1:      ldr     d1, [x0], #8
        fmul    d1, d1, d0
        str     d1, [x0]                        // quiet_recurrence: 100
        cmp     x0, x1
        b.ne    1b
        ret
end quiet_recurrence

function quiet_vectors
1:      ldr     q1, [x0], #16
        fmla    v0.4s, v1.4s, v2.4s
        cmp     x0, x1                          // quiet_vectors: 100
        b.ne    1b
2:      ld1w    z1.s, p0/z, [x0, x2, lsl #2]
        fmla    z0.s, p0/m, z1.s, z2.s          // quiet_vectors: 100
        incw    x2
        whilelo p0.s, x2, x3
        b.mi    2b
        ret
end quiet_vectors

// As libgcc has them. The second is without a name, as in a stripped library.
        .macro helper name, instruction
function \name
        bti     c
        adrp    x16, have_atomics
        ldrb    w16, [x16, :lo12:have_atomics]
        cbz     w16, 1f
        \instruction x0, x0, [x1]
        .endm

        helper  __aarch64_ldadd8_relax, ldadd
        ret                                     // counting: 90 count
1:      ret
end __aarch64_ldadd8_relax

        helper  .Lswap, swpa
        ret                                     // flagging: 100 flag
1:      ret
        .cfi_endproc

function counting
        enter
1:      mov     x1, x19                         // counting: 10
        mov     x0, #1
count:  bl      __aarch64_ldadd8_relax          // counting advised
        subs    x20, x20, #1
        b.ne    1b
        leave
end counting

function flagging
        enter
        adrp    x19, lock
        add     x19, x19, :lo12:lock
        b       1f
        nop
1:      mov     x1, x19
        mov     x0, #1
flag:   bl      .Lswap                          // flagging advised
        cbnz    x0, 1b
        leave
end flagging

function exclusive
1:      ldxr    x2, [x0]
        add     x2, x2, #1
        stxr    w3, x2, [x0]                    // exclusive advised
        cbnz    w3, 1b                          // exclusive: 100
        subs    x1, x1, #1
        b.ne    1b
        ret
end exclusive

// Trying an exchange again is neither a loop nor a spin lock.
function quiet_exchange
        adrp    x0, lock
        add     x0, x0, :lo12:lock
1:      ldaxr   x2, [x0]
        stxr    w3, x1, [x0]
        cbnz    w3, 1b                          // quiet_exchange: 100
        ret
end quiet_exchange

function fencing
1:      str     x1, [x0]
        dmb     ish                             // fencing advised
        subs    x1, x1, #1                      // fencing: 100
        b.ne    1b
        ret
end fencing

function peeking
        adrp    x0, lock
        add     x2, x0, :lo12:lock
1:      ldr     x1, [x0, :lo12:lock]            // peeking advised, peeking: 100
        cbnz    x1, 1b
        swpa    x3, x1, [x2]
        cbnz    x1, 1b
        ret
end peeking

function staring
1:      ldar    w1, [x0]                        // staring advised, staring: 100
        yield
        cbz     w1, 1b
        ret
end staring

function quiet_walking
1:      ldrb    w1, [x0], #1                    // quiet_walking: 100
        cbnz    w1, 1b
        ret
end quiet_walking

function mix
        eor     x0, x0, x0, lsr #7              // mixing: 50 direct, filtering: 50 pointer
        ret                                     // mixing: 30 direct, filtering: 30 pointer
end mix

function mixing
        enter
1:      ldr     x0, [x19]
direct: bl      mix                             // mixing advised
        str     x0, [x19], #8                   // mixing: 20
        cmp     x19, x20
        b.ne    1b
        leave
end mixing

function filtering
        enter
1:      ldp     x0, x1, [x19]
pointer: blr    x1                              // filtering advised
        str     x0, [x19], #16                  // filtering: 20
        cmp     x19, x20
        b.ne    1b
        leave
end filtering

// With -O0, a function that calls no other sets no frame pointer.
function unoptimised
        sub     sp, sp, #16
        str     wzr, [sp, #12]
        b       2f
1:      ldr     w0, [sp, #12]                   // unoptimised advised, unoptimised: 70
        add     w0, w0, #1
        str     w0, [sp, #12]
2:      ldr     w0, [sp, #12]                   // unoptimised: 30
        cmp     w0, #99
        b.le    1b
        add     sp, sp, #16
        ret
end unoptimised

// With -O2, one that does sets it, saves registers, and keeps a value over a call.
function quiet_frame
        enter
        str     x0, [sp, #8]
        bl      usleep
        ldr     x0, [sp, #8]                    // quiet_frame: 100
        leave
end quiet_frame

function __strlen_asimd
1:      ldp     q1, q2, [x1, #32]!              // measuring: 90 measure
        uminp   v0.16b, v1.16b, v2.16b
        cmeq    v0.8b, v0.8b, #0
        fmov    x3, d0
        cbz     x3, 1b
        ret
end __strlen_asimd

function measuring
        enter
1:      add     x20, x20, #1
        mov     x0, x19
measure: bl     __strlen_asimd                  // measuring advised
        cmp     x0, x20                         // measuring: 10
        b.hi    1b
        leave
end measuring

function select
        svc     #0
        ret                                     // napping: 100 nap, quiet_watching: 100 watch
end select

// The call's first argument is set before the branch, and not by the way out that lies between.
function napping
        enter
1:      ldr     w1, [x19]
        mov     w0, #0
        cbz     w1, nap
        mov     w0, #1
        leave
nap:    bl      select                          // napping advised
        b       1b
end napping

function quiet_watching
        enter
1:      ldr     w1, [x19]
        mov     w0, #4
        cbz     w1, watch
        mov     w0, #0
        leave
watch:  bl      select
        b       1b
end quiet_watching

        .bss
        .balign 8
lock:   .zero   8
have_atomics: .zero 1
