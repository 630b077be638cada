/* A packed cell is a word that gives the length of each number in half a byte, and the other
 * activity in the last, and then the numbers without their leading zeros. */
#include "query/sweep.h"

#include <endian.h>
#include <string.h>

enum { NUMBERS = SWEEP_OTHER + 4, LENGTH_BITS = 4, LENGTH_MASK = (1 << LENGTH_BITS) - 1 };

_Static_assert(NUMBERS < 8 && (int)ACTIVITY_COUNT <= (int)LENGTH_MASK + 1, "they fit the word");

/* It writes a whole word, of which the next number takes the rest. */
static inline uint8_t *put_number(uint8_t *at, uint64_t number, uint32_t *lengths, int place) {
    uint32_t length = (uint32_t)(71 - __builtin_clzll(number | 1)) / 8 - !number;
    *lengths |= length << LENGTH_BITS * place;
    number = htole64(number);
    memcpy(at, &number, sizeof number);
    return at + length;
}

static inline uint64_t get_number(const uint8_t **at, uint32_t lengths, int place) {
    static const uint64_t masks[] = {0,
                                     0xff,
                                     0xffff,
                                     0xffffff,
                                     0xffffffff,
                                     0xffffffffff,
                                     0xffffffffffff,
                                     0xffffffffffffff,
                                     0xffffffffffffffff};
    uint32_t length = lengths >> LENGTH_BITS * place & LENGTH_MASK;
    uint64_t number;
    memcpy(&number, *at, sizeof number);
    *at += length;
    return le64toh(number) & masks[length];
}

/* Running time is as a rule all estimated, so of that only the difference is kept. */
static uint8_t *put_cell(uint8_t *start, const struct sweep_cell *cell) {
    uint32_t lengths = (uint32_t)cell->other << LENGTH_BITS * NUMBERS;
    uint64_t squares;
    memcpy(&squares, &cell->counts.squares, sizeof squares);
    uint8_t *at = start + sizeof lengths;
#pragma GCC unroll 4
    for (int i = 0; i <= SWEEP_OTHER; i++) at = put_number(at, cell->activity_ns[i], &lengths, i);
    at = put_number(at, cell->counts.samples, &lengths, SWEEP_OTHER + 1);
    at = put_number(at, cell->counts.estimated_ns ^ sweep_running_ns(cell), &lengths,
                    SWEEP_OTHER + 2);
    at = put_number(at, squares, &lengths, SWEEP_OTHER + 3);
    memcpy(start, &lengths, sizeof lengths);
    return at;
}

static inline const uint8_t *get_cell(const uint8_t *at, struct sweep_cell *cell, bool negates) {
    uint32_t lengths;
    memcpy(&lengths, at, sizeof lengths);
    at += sizeof lengths;
    struct sweep_cell got = {.other = lengths >> LENGTH_BITS * NUMBERS};
#pragma GCC unroll 4
    for (int i = 0; i <= SWEEP_OTHER; i++) got.activity_ns[i] = get_number(&at, lengths, i);
    uint64_t samples = get_number(&at, lengths, SWEEP_OTHER + 1);
    uint64_t estimated_ns = get_number(&at, lengths, SWEEP_OTHER + 2) ^ sweep_running_ns(&got);
    uint64_t squares = get_number(&at, lengths, SWEEP_OTHER + 3) ^ (uint64_t)negates << 63;
#pragma GCC unroll 4
    for (int i = 0; i <= SWEEP_OTHER; i++)
        cell->activity_ns[i] = tally_signed(got.activity_ns[i], negates);
    cell->counts.samples = tally_signed(samples, negates);
    cell->counts.estimated_ns = tally_signed(estimated_ns, negates);
    memcpy(&cell->counts.squares, &squares, sizeof squares);
    cell->other = got.other;
    return at;
}

struct packed_sweep sweep_pack(const struct sweep *sweep) {
    /* Room that is never touched takes no memory. */
    uint8_t *cells = memory_resize(NULL, sweep->stack_count + 1, sizeof *sweep->cells), *at = cells;
    for (size_t stack = 0; stack < sweep->stack_count; stack++)
        at = put_cell(at, &sweep->cells[stack]);
    memset(at, 0, sizeof(uint64_t));
    struct packed_sweep packed = {
        .cells = memory_resize(cells, (size_t)(at - cells) + sizeof(uint64_t), 1),
        .threads = memory_allocate(sweep->thread_count, sizeof *packed.threads),
        .totals = sweep->totals,
    };
    memcpy(packed.threads, sweep->threads, sweep->thread_count * sizeof *packed.threads);
    VECTOR_FOR_EACH (spill, &sweep->spills) VECTOR_PUSH(&packed.spills, *spill);
    return packed;
}

void sweep_unpack(struct sweep *sweep, const struct packed_sweep *packed, bool negates) {
    sweep->spills.count = 0;
    id_map_free(&sweep->spill_places);
    sweep->totals = (struct sweep_totals){0};
    memset(sweep->threads, 0, sweep->thread_count * sizeof *sweep->threads);
    if (!packed) {
        memset(sweep->cells, 0, sweep->stack_count * sizeof *sweep->cells);
        return;
    }
    const uint8_t *at = packed->cells;
    for (size_t stack = 0; stack < sweep->stack_count; stack++)
        at = get_cell(at, &sweep->cells[stack], negates);
    VECTOR_FOR_EACH (spill, &packed->spills)
        VECTOR_PUSH(&sweep->spills,
                    {spill->stack, spill->activity, tally_signed(spill->time_ns, negates)});
    for (size_t thread = 0; thread < sweep->thread_count; thread++)
        tally_add_signed(&sweep->threads[thread], &packed->threads[thread], negates);
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        tally_add_signed(&sweep->totals.activities[i], &packed->totals.activities[i], negates);
    sweep->totals.idle_ns = tally_signed(packed->totals.idle_ns, negates);
    sweep->totals.inferred = tally_signed(packed->totals.inferred, negates);
    sweep->totals.placed_ns = tally_signed(packed->totals.placed_ns, negates);
}

void packed_sweep_free(struct packed_sweep *packed) {
    free(packed->cells);
    free(packed->threads);
    VECTOR_FREE(&packed->spills);
}
