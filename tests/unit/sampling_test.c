/* The small pure parts of recording. */
#include "base/memory.h"
#include "base/random.h"
#include "record/address_space.h"
#include "sampler/tick_model.h"
#include "support/unit.h"
#include "unwind/cfi_expression.h"

#include <dwarf.h>

enum { PERIOD_NS = 1000 };

static unsigned run_for(struct tick_model *model, uint64_t running_ns, uint64_t *last_late_ns) {
    unsigned missing = 0;
    if (!tick_model_advance(model, PERIOD_NS, running_ns)) return 0;
    while (tick_model_take_missing(model, PERIOD_NS, PERIOD_NS / 2, last_late_ns)) missing++;
    return missing;
}

TEST(missing_ticks_are_found_where_they_were_due) {
    struct tick_model model = {0};
    uint64_t late_ns = 0;
    assert_int_equal(run_for(&model, 1010, &late_ns), 0);
    tick_model_observe(&model, PERIOD_NS);
    assert_int_equal(run_for(&model, 3990, &late_ns), 3);
    assert_int_equal(late_ns, 990);
}

TEST(timers_that_change_threads_make_few_false_ticks) {
    struct tick_model model = {0};
    struct random random = {3};
    uint64_t late_ns;
    unsigned missing = 0;
    for (int i = 0; i < 10000; i++) {
        missing += run_for(&model, random_between(&random, 0, 2 * PERIOD_NS), &late_ns);
        tick_model_observe(&model, PERIOD_NS);
    }
    /* Without the carry a quarter of these gaps would count. */
    assert_in_range(missing, 0, 200);
}

TEST(a_new_mapping_replaces_what_it_overlaps) {
    enum { PAGES = 40 };
    struct address_space space = {0};
    struct random random = {5};
    uint64_t owners[PAGES] = {0};
    for (uint64_t owner = 1; owner < 500; owner++) {
        uint64_t start = random_between(&random, 0, PAGES);
        uint64_t end = random_between(&random, start, MIN(start + 9, PAGES)) + 1;
        address_space_map(&space, (struct unwind_mapping){start, end, owner});
        for (uint64_t page = 0; page < PAGES; page++) {
            if (page >= start && page < end) owners[page] = owner;
            const struct unwind_mapping *found =
                unwind_find_mapping(space.items, space.count, page);
            assert_int_equal(found ? found->bias : 0, owners[page]);
        }
    }
    VECTOR_FREE(&space);
}

static enum unwind_end evaluate(const uint8_t *bytes, size_t size, uint64_t at, uint64_t *result) {
    const uint64_t words[] = {11, 22};
    struct stack_view view = {0x7000, (const uint8_t *)words, sizeof words};
    struct frame frame = {.cpu = cpu_get(CPU_X86_64), .stack = &view};
    frame_set_register(&frame, X86_64_RSP, 0x7000);
    frame_set_register(&frame, X86_64_RIP, at);
    struct cfi_rule rule = {.expression = bytes, .expression_size = size};
    return cfi_expression_evaluate(&rule, &frame, NULL, result);
}

TEST(the_expression_of_a_plt_counts_its_push) {
    const uint8_t plt[] = {DW_OP_breg7, 8,        DW_OP_breg16, 0,         DW_OP_lit15, DW_OP_and,
                           DW_OP_lit11, DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus};
    uint64_t cfa;
    assert_int_equal(evaluate(plt, sizeof plt, 0x1036, &cfa), UNWIND_GOES_ON);
    assert_int_equal(cfa, 0x7008);
    assert_int_equal(evaluate(plt, sizeof plt, 0x103b, &cfa), UNWIND_GOES_ON);
    assert_int_equal(cfa, 0x7010);
}

TEST(expressions_say_why_they_fail) {
    const uint8_t beyond[] = {DW_OP_breg7, 16, DW_OP_deref}, unknown[] = {DW_OP_breg6, 0};
    const uint8_t endless[] = {DW_OP_skip, 0xfd, 0xff},
                  by_zero[] = {DW_OP_lit1, DW_OP_lit0, DW_OP_div};
    uint64_t result;
    assert_int_equal(evaluate(beyond, sizeof beyond, 0, &result), UNWIND_STACK_UNREADABLE);
    assert_int_equal(evaluate(unknown, sizeof unknown, 0, &result), UNWIND_UNKNOWN_REGISTER);
    assert_int_equal(evaluate(endless, sizeof endless, 0, &result), UNWIND_NO_DATA);
    assert_int_equal(evaluate(by_zero, sizeof by_zero, 0, &result), UNWIND_NO_DATA);
}

/* One CIE and one FDE, for a function at 0x1000 that pushes rbp at its first byte. */
static const uint8_t eh_frame[] = {20,
                                   0,
                                   0,
                                   0,
                                   0,
                                   0,
                                   0,
                                   0,
                                   1,
                                   'z',
                                   'R',
                                   0,
                                   1,
                                   0x78,
                                   16,
                                   1,
                                   DW_EH_PE_udata4,
                                   DW_CFA_def_cfa,
                                   7,
                                   8,
                                   DW_CFA_offset | 16,
                                   1,
                                   0,
                                   0,
                                   20,
                                   0,
                                   0,
                                   0,
                                   28,
                                   0,
                                   0,
                                   0,
                                   0,
                                   0x10,
                                   0,
                                   0,
                                   16,
                                   0,
                                   0,
                                   0,
                                   0,
                                   DW_CFA_advance_loc | 1,
                                   DW_CFA_def_cfa_offset,
                                   16,
                                   DW_CFA_offset | 6,
                                   2,
                                   0,
                                   0};

static bool row_at(const uint8_t *bytes, uint64_t address, struct cfi_row *row) {
    struct cfi_table table = {cpu_get(CPU_X86_64), {bytes, sizeof eh_frame, 0x8000}};
    struct cfi_entry entry;
    bool found = cfi_table_find(&table, address, &entry) && cfi_row_at(&entry, address, row);
    if (found) assert_in_range(address, entry.start, entry.end - 1);
    cfi_table_free(&table);
    return found;
}

TEST(rows_change_at_their_address) {
    struct cfi_row row = {0};
    assert_true(row_at(eh_frame, 0x1000, &row));
    assert_int_equal(row.cfa.offset, 8);
    assert_true(row_at(eh_frame, 0x1001, &row));
    assert_int_equal(row.cfa.offset, 16);
    assert_int_equal(row.registers[X86_64_RBP].offset, -16);
    assert_false(row_at(eh_frame, 0x1010, &row));
}

TEST(damaged_unwind_data_is_never_read_past) {
    struct cfi_row row;
    unsigned refused = 0;
    for (size_t at = 0; at < sizeof eh_frame; at++)
        for (unsigned value = 0; value <= UINT8_MAX; value++) {
            uint8_t *damaged =
                memcpy(memory_allocate(sizeof eh_frame, 1), eh_frame, sizeof eh_frame);
            damaged[at] = (uint8_t)value;
            refused += !row_at(damaged, 0x1004, &row);
            free(damaged);
        }
    assert_true(refused > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_ticks_are_found_where_they_were_due),
        cmocka_unit_test(timers_that_change_threads_make_few_false_ticks),
        cmocka_unit_test(a_new_mapping_replaces_what_it_overlaps),
        cmocka_unit_test(the_expression_of_a_plt_counts_its_push),
        cmocka_unit_test(expressions_say_why_they_fail),
        cmocka_unit_test(rows_change_at_their_address),
        cmocka_unit_test(damaged_unwind_data_is_never_read_past),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
