#include "record/system_ticks.h"

#include "base/memory.h"

/* How many stacks on each side decide where a tick with no known cause is put. */
enum { NEIGHBOURS = 4 };
enum { LONG_GAP_PERIODS = 8, MAX_SPARE_PERIODS = 50 };

static bool is_witness(const struct ledger_entry *tick) {
    return tick->stack != ID_NONE && !tick->has_cause &&
           !(tick->flags & (STORE_SAMPLE_DERIVED | STORE_SAMPLE_PLACED));
}

/* The frames common to the stacks on both sides of the ticks from `first` up to `end`. */
static uint32_t shared_around(struct ledger *ledger, size_t first, size_t end) {
    struct stack_table *stacks = ledger->book->stacks;
    const struct ledger_entry *ticks = ledger->ticks.items;
    uint32_t shared = ID_NONE;
    size_t before = 0, after = 0;
    uint64_t from_ns = ledger->last_tick.position_ns, until_ns = 0;
    for (size_t i = end; i < ledger->ticks.count && after < NEIGHBOURS; i++) {
        if (!is_witness(&ticks[i])) continue;
        if (!after) until_ns = ticks[i].position_ns;
        shared = after++ ? stack_table_shared(stacks, shared, ticks[i].stack) : ticks[i].stack;
    }
    for (size_t i = first; i-- > 0 && before < NEIGHBOURS;) {
        if (!is_witness(&ticks[i])) continue;
        if (!before) from_ns = ticks[i].position_ns;
        shared =
            after + before++ ? stack_table_shared(stacks, shared, ticks[i].stack) : ticks[i].stack;
    }
    if (before < NEIGHBOURS && ledger->last_tick.stack != ID_NONE) {
        shared = stack_table_shared(stacks, shared, ledger->last_tick.stack);
        before++;
    }
    /* What ran before a long call and after it has often returned in between. */
    if (until_ns > from_ns + LONG_GAP_PERIODS * ledger->book->period_ns) return ID_NONE;
    /* One side alone may be the line before the call, or the one after. */
    return before && after ? stack_table_blur(stacks, shared) : ID_NONE;
}

static uint64_t distance_ns(const struct ledger_entry *tick, const struct ledger_cause *cause) {
    return MAX(tick->position_ns, cause->position_ns) - MIN(tick->position_ns, cause->position_ns);
}

/* The nearest tick without a stack, looking outwards from between `*left` and `*right`. */
static struct ledger_entry *next_unplaced(struct ledger *ledger, const struct ledger_cause *cause,
                                          size_t *left, size_t *right) {
    struct ledger_entry *ticks = ledger->ticks.items;
    while (*left && ticks[*left - 1].stack != ID_NONE) --*left;
    while (*right < ledger->ticks.count && ticks[*right].stack != ID_NONE) ++*right;
    if (*right == ledger->ticks.count) return *left ? &ticks[*left - 1] : NULL;
    bool left_is_nearer =
        *left && distance_ns(&ticks[*left - 1], cause) <= distance_ns(&ticks[*right], cause);
    return &ticks[left_is_nearer ? *left - 1 : *right];
}

static void place_by_causes(struct ledger *ledger) {
    double claimed_ns = 0, system_ns = 0, due_ns = 0;
    VECTOR_FOR_EACH (cause, &ledger->causes) claimed_ns += (double)cause->claim_ns;
    VECTOR_FOR_EACH (tick, &ledger->ticks)
        if (tick->stack == ID_NONE) system_ns += (double)tick->weight_ns;
    /* Claims are estimates. Together they get no more than there is, and what they have to spare
     * makes up for the times that they fall short. */
    double credit_ns = claimed_ns + MIN(ledger->spare_claim_ns, claimed_ns),
           granted_ns = MIN(credit_ns, system_ns);
    ledger->spare_claim_ns = MIN(ledger->spare_claim_ns + claimed_ns - granted_ns,
                                 (double)(MAX_SPARE_PERIODS * ledger->book->period_ns));
    size_t at = 0;
    VECTOR_FOR_EACH (cause, &ledger->causes) {
        due_ns += (double)cause->claim_ns * granted_ns / claimed_ns;
        while (at < ledger->ticks.count && ledger->ticks.items[at].position_ns < cause->position_ns)
            at++;
        size_t left = at, right = at;
        for (struct ledger_entry *tick; (tick = next_unplaced(ledger, cause, &left, &right)) &&
                                        due_ns > (double)tick->weight_ns / 2;) {
            tick->stack = stack_table_mark(ledger->book->stacks, cause->stack, STORE_MARKER_SYSTEM);
            tick->has_cause = true;
            due_ns -= (double)tick->weight_ns;
        }
    }
    ledger->causes.count = 0;
}

void system_ticks_place(struct ledger *ledger) {
    struct ledger_entry *ticks = ledger->ticks.items;
    place_by_causes(ledger);
    for (size_t first = 0, end; first < ledger->ticks.count; first = end + 1) {
        for (end = first; end < ledger->ticks.count && ticks[end].stack == ID_NONE;) end++;
        if (end == first) continue;
        uint32_t stack = stack_table_mark(ledger->book->stacks, shared_around(ledger, first, end),
                                          STORE_MARKER_SYSTEM);
        for (size_t i = first; i < end; i++) {
            ticks[i].stack = stack_table_move(ledger->book->stacks, stack, ticks[i].region);
            ticks[i].flags |= STORE_SAMPLE_PLACED;
        }
    }
    for (size_t i = ledger->ticks.count; i-- > 0;) {
        if (!is_witness(&ticks[i])) continue;
        ledger->last_tick = ticks[i];
        break;
    }
}
