/* The unwinder on ARM64 code and stacks that are written out here. */
#include "base/buffer.h"
#include "base/memory.h"
#include "support/unit.h"
#include "unwind/unwind.h"

#include <dwarf.h>

enum {
    START = 0,
    MAIN = 2,
    ONCE = 13,
    TWICE = 19,
    OLD = 24,
    HANDLER = 29,
    RIVAL = 32,
    LEAF = 35,
    BARE = 37,
    STUB = 43,
    SIGRETURN = 47,
    ENTRY = 49,
    RESOLVER = 52
};
static const uint32_t program[] = {
    0xd63f0020, /* START:     blr x1 */
    0xd4200000, /*            brk #0 */
    0xd503233f, /* MAIN:      paciasp */
    0xa9be7bfd, /*            stp x29, x30, [sp, #-32]! */
    0x910003fd, /*            mov x29, sp */
    0x94000008, /*            bl ONCE */
    0x9400000d, /*            bl TWICE */
    0x94000011, /*            bl OLD */
    0x9400001d, /*            bl BARE */
    0x9400001a, /*            bl LEAF */
    0xa8c27bfd, /*            ldp x29, x30, [sp], #32 */
    0xd50323bf, /*            autiasp */
    0xd65f03c0, /*            ret */
    0xd503237f, /* ONCE:      pacibsp */
    0xa9bf7bfd, /*            stp x29, x30, [sp, #-16]! */
    0x910003fd, /*            mov x29, sp */
    0x9400001b, /*            bl STUB */
    0xa8c17bfd, /*            ldp x29, x30, [sp], #16 */
    0xd65f0fff, /*            retab */
    0xa9bf7bfd, /* TWICE:     stp x29, x30, [sp, #-16]! */
    0x9400000f, /*            bl LEAF */
    0x9400000e, /*            bl LEAF */
    0xa8c17bfd, /*            ldp x29, x30, [sp], #16 */
    0xd65f03c0, /*            ret */
    0xa9bd7bfd, /* OLD:       stp x29, x30, [sp, #-48]! */
    0x910003fd, /*            mov x29, sp */
    0xd63f0040, /*            blr x2 */
    0xa8c37bfd, /*            ldp x29, x30, [sp], #48 */
    0xd65f03c0, /*            ret */
    0xa9bc7bfd, /* HANDLER:   stp x29, x30, [sp, #-64]! */
    0x94000005, /*            bl LEAF */
    0xd4200000, /*            brk #0 */
    0xa9bc7bfd, /* RIVAL:     stp x29, x30, [sp, #-64]! */
    0x94000002, /*            bl LEAF */
    0xd4200000, /*            brk #0 */
    0xd4000001, /* LEAF:      svc #0 */
    0xd65f03c0, /*            ret */
    0xd10083ff, /* BARE:      sub sp, sp, #32 */
    0xf9000bfe, /*            str x30, [sp, #16] */
    0x97fffffc, /*            bl LEAF */
    0xf9400bfe, /*            ldr x30, [sp, #16] */
    0x910083ff, /*            add sp, sp, #32 */
    0xd65f03c0, /*            ret */
    0x90000010, /* STUB:      adrp x16, START */
    0xf9440211, /*            ldr x17, [x16, #2048] */
    0x91200210, /*            add x16, x16, #2048 */
    0xd61f0220, /*            br x17 */
    0xd2801168, /* SIGRETURN: mov x8, #139 */
    0xd4000001, /*            svc #0 */
    0xd63f0020, /* ENTRY:     blr x1 */
    0xd503201f, /*            nop */
    0x17ffffcf, /*            b MAIN */
    0xd4200000, /* RESOLVER:  brk #0 */
};

/* As a kernel with 39-bit addresses lays them out. */
#define BIAS UINT64_C(0x5500000000)
#define STACK UINT64_C(0x7fffff0000)
enum { CODE_START = 0x1000, SLOT = 0x1800, STACK_WORDS = 128, NEGATE_SIGNING = 0x2d };

#define AT(index) (BIAS + CODE_START + UINT64_C(4) * (index))
#define AFTER(index) AT((index) + 1)
#define SIGNED(address) ((address) | UINT64_C(0x3b7a8000000000))
#define WORD(index) (STACK + UINT64_C(8) * (index))

#define STEP(count) (DW_CFA_advance_loc | (count))
#define PUSH(bytes)                                                                                \
    DW_CFA_def_cfa_offset, bytes, DW_CFA_offset | 29, (bytes) / 8, DW_CFA_offset | 30,             \
        (bytes) / 8 - 1
#define POP DW_CFA_restore | 29, DW_CFA_restore | 30, DW_CFA_def_cfa_offset, 0

static const struct function {
    unsigned start, end;
    const char *augmentation;
    uint8_t rows[24];
} functions[] = {
    {START, MAIN, "zR", {DW_CFA_undefined, 30}},
    {MAIN,
     ONCE,
     "zR",
     {STEP(1), NEGATE_SIGNING, STEP(1), PUSH(32), STEP(7), POP, STEP(1), NEGATE_SIGNING}},
    {ONCE, TWICE, "zRB", {STEP(1), NEGATE_SIGNING, STEP(1), PUSH(16), STEP(3), POP}},
    {TWICE, OLD, "zR", {STEP(1), PUSH(16), STEP(3), POP}},
    /* As LLVM 14 writes it: late, and with nothing for the epilogue. */
    {OLD, HANDLER, "zR", {STEP(2), PUSH(48), DW_CFA_def_cfa_register, 29}},
    {HANDLER, RIVAL, "zR", {STEP(1), PUSH(64)}},
    {RIVAL, LEAF, "zR", {STEP(1), PUSH(64)}},
    {LEAF, BARE, "zR", {DW_CFA_nop}},
    /* As glibc writes them. */
    {ENTRY, RESOLVER, "zR", {DW_CFA_undefined, 30}},
    {RESOLVER, RESOLVER + 1, "zR", {DW_CFA_offset_extended_sf, 30, 0x7f}},
};

static void put_function(struct buffer *frames, const struct function *function) {
    const uint8_t common[] = {4, 0x78, 30, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, 31, 0};
    size_t start = frames->size;
    buffer_put_u32(frames, (uint32_t)(6 + strlen(function->augmentation) + sizeof common));
    buffer_put_u32(frames, 0);
    buffer_put_u8(frames, 1);
    buffer_put_string(frames, function->augmentation);
    buffer_append(frames, common, sizeof common);
    buffer_put_u32(frames, 13 + sizeof function->rows);
    buffer_put_u32(frames, (uint32_t)(frames->size - start));
    buffer_put_u32(frames, CODE_START + 4 * function->start);
    buffer_put_u32(frames, 4 * (function->end - function->start));
    buffer_put_u8(frames, 0);
    buffer_append(frames, function->rows, sizeof function->rows);
}

static void load(void *owner, struct module_contents *contents) {
    struct buffer *frames = owner;
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) put_function(frames, &functions[i]);
    *contents = (struct module_contents){.eh_frame = {frames->data, frames->size},
                                         .code_start = CODE_START,
                                         .code_end = CODE_START + sizeof program};
}

static void load_debug_frame(void *owner, struct cfi_section *debug_frame) {
    (void)owner;
    (void)debug_frame;
}

static size_t read_code(void *owner, uint64_t address, void *bytes, size_t size) {
    (void)owner;
    if (address - CODE_START >= sizeof program) return 0;
    size = MIN(size, CODE_START + sizeof program - address);
    memcpy(bytes, (const uint8_t *)program + (address - CODE_START), size);
    return size;
}

static bool read_slot(struct stack_view *view, uint64_t address, uint64_t *value) {
    (void)view;
    *value = AT(LEAF);
    return address == BIAS + SLOT;
}

struct thread {
    unsigned at;
    uint64_t link, frame_pointer; /* 0 if not known, as in a blocked thread. */
    uint64_t stack[STACK_WORDS];
};

/* A frame is the index of its instruction, or IN(function) if it has no line. */
#define IN(function) (1000 + (function))
#define ASSERT_WALK(thread, end, ...)                                                              \
    assert_walk(thread, end, (unsigned[]){__VA_ARGS__},                                            \
                sizeof((unsigned[]){__VA_ARGS__}) / sizeof(unsigned))

static void assert_walk(const struct thread *thread, enum unwind_end end, const unsigned *expected,
                        size_t count) {
    static const struct module_source source = {load, load_debug_frame, read_code};
    struct buffer eh_frame = {0};
    struct module module = {.cpu = cpu_get(CPU_ARM64), .source = &source, .owner = &eh_frame};
    struct unwind_mapping mapping = {AT(0), AT(ARRAY_LENGTH(program)), BIAS, &module};
    struct stack_view view = {STACK, (const uint8_t *)thread->stack, sizeof thread->stack,
                              .peek = read_slot};
    struct registers registers = {0};
    struct unwind_frames frames = {0};
    registers_set(&registers, ARM64_PC, AT(thread->at));
    registers_set(&registers, ARM64_SP, STACK);
    if (thread->link) registers_set(&registers, ARM64_LR, thread->link);
    if (thread->frame_pointer) registers_set(&registers, ARM64_FP, thread->frame_pointer);
    struct unwind_request request = {module.cpu, &mapping, 1, &registers, &view, 100};
    assert_int_equal(unwind_stack(&request, &frames), end);
    assert_int_equal(frames.count, count);
    bool is_in_leaf = thread->at >= LEAF && thread->at < BARE;
    assert_int_equal(frames.is_inferred, is_in_leaf && !thread->link && count > 1);
    for (size_t i = 0; i < MIN(count, frames.count); i++) {
        const struct site *site = unwind_frame_site(frames.items[i]);
        uint64_t index =
            ((site->is_vague ? site->function_address : site->address) - CODE_START) / 4;
        assert_int_equal(site->is_vague ? IN(index) : index, expected[i]);
    }
    VECTOR_FREE(&frames);
    module_free(&module);
    buffer_free(&eh_frame);
}

#define MAIN_FRAME 0, SIGNED(AFTER(START)), 0, 0

TEST(a_leaf_returns_by_its_link_register_and_signatures_of_both_keys_are_stripped) {
    struct thread thread = {LEAF, AFTER(ONCE + 3),
                            .stack = {WORD(2), SIGNED(AFTER(MAIN + 3)), MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF, ONCE + 3, MAIN + 3, START);
    thread = (struct thread){ONCE + 1, SIGNED(AFTER(MAIN + 3)), .stack = {MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, ONCE + 1, MAIN + 3, START);
}

TEST(a_stale_link_register_is_not_a_caller) {
    struct thread thread = {TWICE + 2, AFTER(TWICE + 1),
                            .stack = {WORD(2), AFTER(MAIN + 4), MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, TWICE + 2, MAIN + 4, START);
}

TEST(a_stub_needs_no_unwind_data) {
    for (unsigned at = STUB; at < SIGRETURN; at++) {
        struct thread thread = {at, AFTER(ONCE + 3),
                                .stack = {WORD(2), AFTER(MAIN + 3), MAIN_FRAME}};
        ASSERT_WALK(&thread, UNWIND_ROOT, at, ONCE + 3, MAIN + 3, START);
    }
}

TEST(code_without_unwind_data_is_followed_to_its_return) {
    struct thread thread = {LEAF, AFTER(BARE + 2), .stack = {0, 0, AFTER(MAIN + 6), 0, MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF, BARE + 2, MAIN + 6, START);
    thread.link = 0;
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF, BARE + 2, MAIN + 6, START);
    thread = (struct thread){BARE + 1, AFTER(MAIN + 6), .stack = {[4] = MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, BARE + 1, MAIN + 6, START);
}

TEST(rows_that_are_right_only_at_calls_are_corrected) {
    struct thread thread = {
        OLD + 1, AFTER(MAIN + 5), WORD(6), {WORD(6), AFTER(MAIN + 5), [6] = MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, OLD + 1, MAIN + 5, START);
    thread = (struct thread){OLD + 4, AFTER(MAIN + 5), WORD(0), {MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, OLD + 4, MAIN + 5, START);
}

TEST(the_mistakes_in_glibcs_rows_are_mended) {
    struct thread thread = {ENTRY + 2, AFTER(START)};
    ASSERT_WALK(&thread, UNWIND_ROOT, ENTRY + 2, START);
    thread = (struct thread){RESOLVER,
                             .stack = {0, AFTER(ONCE + 3), WORD(4), AFTER(MAIN + 3), MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, RESOLVER, ONCE + 3, MAIN + 3, START);
}

TEST(a_signal_frame_restores_the_link_register) {
    enum { SAVED = 8 + 39, BELOW = 100 };
    struct thread thread = {LEAF, AFTER(HANDLER + 1),
                            .stack = {0, AT(SIGRETURN), [SAVED + ARM64_LR] = AFTER(MAIN + 7),
                                      WORD(BELOW), AT(LEAF + 1), [BELOW] = MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF, HANDLER + 1, SIGRETURN, LEAF + 1, MAIN + 7, START);
    memmove(thread.stack, thread.stack + 8, 8 * (SAVED + ARM64_PC));
    thread.at = SIGRETURN + 1;
    ASSERT_WALK(&thread, UNWIND_ROOT, SIGRETURN + 1, LEAF + 1, MAIN + 7, START);
}

TEST(a_blocked_leaf_has_the_caller_that_the_next_return_address_names) {
    struct thread thread = {LEAF + 1, .stack = {WORD(2), SIGNED(AFTER(MAIN + 3)), MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF + 1, ONCE + 3, MAIN + 3, START);
}

TEST(two_calls_that_fit_give_the_function_and_no_line) {
    struct thread thread = {LEAF + 1, .stack = {WORD(2), AFTER(MAIN + 4), MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF + 1, IN(TWICE), MAIN + 4, START);
}

TEST(a_call_by_pointer_serves_and_dead_frames_do_not) {
    struct thread thread = {LEAF + 1, .stack = {WORD(6), AFTER(MAIN + 5), AFTER(MAIN + 6),
                                                AFTER(MAIN + 3), [6] = MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF + 1, OLD + 2, MAIN + 5, START);
}

TEST(a_frame_pointer_that_leads_to_no_return_address_rules_a_caller_out) {
    struct thread thread = {LEAF + 1,
                            .stack = {AFTER(MAIN + 5), 0, AFTER(MAIN + 6), 0, MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF + 1, BARE + 2, MAIN + 6, START);
}

TEST(a_caller_that_was_called_by_pointer_is_found_in_the_code) {
    struct thread thread = {LEAF + 1, .stack = {MAIN_FRAME}};
    /* Directly under the root, any size of frame would fit. */
    ASSERT_WALK(&thread, UNWIND_UNKNOWN_REGISTER, LEAF + 1);
    thread = (struct thread){
        LEAF + 1, .stack = {WORD(2), AFTER(OLD + 2), WORD(8), AFTER(MAIN + 5), [8] = MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_ROOT, LEAF + 1, IN(TWICE), OLD + 2, MAIN + 5, START);
}

TEST(two_functions_that_fit_leave_the_stack_incomplete) {
    struct thread thread = {LEAF + 1, .stack = {WORD(8), AFTER(OLD + 2), [8] = WORD(14),
                                                AFTER(MAIN + 5), [14] = MAIN_FRAME}};
    ASSERT_WALK(&thread, UNWIND_UNKNOWN_REGISTER, LEAF + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_leaf_returns_by_its_link_register_and_signatures_of_both_keys_are_stripped),
        cmocka_unit_test(a_stale_link_register_is_not_a_caller),
        cmocka_unit_test(a_stub_needs_no_unwind_data),
        cmocka_unit_test(code_without_unwind_data_is_followed_to_its_return),
        cmocka_unit_test(rows_that_are_right_only_at_calls_are_corrected),
        cmocka_unit_test(the_mistakes_in_glibcs_rows_are_mended),
        cmocka_unit_test(a_signal_frame_restores_the_link_register),
        cmocka_unit_test(a_blocked_leaf_has_the_caller_that_the_next_return_address_names),
        cmocka_unit_test(two_calls_that_fit_give_the_function_and_no_line),
        cmocka_unit_test(a_call_by_pointer_serves_and_dead_frames_do_not),
        cmocka_unit_test(a_frame_pointer_that_leads_to_no_return_address_rules_a_caller_out),
        cmocka_unit_test(a_caller_that_was_called_by_pointer_is_found_in_the_code),
        cmocka_unit_test(two_functions_that_fit_leave_the_stack_incomplete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
