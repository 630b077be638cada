#include "store/samples.h"

#include "base/memory.h"
#include "store/block.h"

enum {
    UNIT,
    THREAD,
    LENGTH,
    GAP,
    STATE,
    FLAGS,
    WEIGHT,
    CHOICE = WEIGHT + 2,
    STACK,
    COLUMNS = STACK + 2
};
/* A higher choice is one more than the step up from the thread's highest stack so far. */
enum { CHOICE_SAME, CHOICE_SPELT_OUT };
enum {
    WAIT_SHIFT = 4,
    STATE_MASK = (1 << WAIT_SHIFT) - 1,
    KNOWN_FLAGS = 2 * STORE_SAMPLE_OPEN - 1
};

_Static_assert((int)COLUMNS <= (int)STORE_MAX_COLUMNS, "too many columns");
_Static_assert(STORE_STATE_COUNT <= 16 && STORE_WAIT_COUNT <= 16, "each has half a byte");

static uint64_t sample_end_ns(const struct store_sample *sample) {
    return sample->start_ns + sample->weight_ns;
}

static void remember(struct store_thread_history *history, const struct store_sample *sample) {
    history->end_ns = sample_end_ns(sample);
    history->last_stack = sample->stack;
    history->highest_stack = MAX(history->highest_stack, sample->stack);
}

void store_samples_add(struct store_sample_codec *codec, uint32_t thread,
                       const struct store_sample *sample) {
    if (!codec->spans.count || VECTOR_LAST(&codec->spans).thread != thread ||
        sample_end_ns(&VECTOR_LAST(&codec->samples)) != sample->start_ns)
        VECTOR_PUSH(&codec->spans, (struct store_span){thread, (uint32_t)codec->samples.count, 0});
    VECTOR_LAST(&codec->spans).count++;
    VECTOR_PUSH(&codec->samples, *sample);
}

static int compare_spans(const void *left, const void *right) {
    const struct store_span *a = left, *b = right;
    uint64_t a_key = id_pair(a->thread, a->first), b_key = id_pair(b->thread, b->first);
    return (a_key > b_key) - (a_key < b_key);
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The largest unit in which every weight and gap is whole. */
static uint64_t find_unit_ns(struct store_sample_codec *codec) {
    uint64_t unit_ns = 0;
    VECTOR_FOR_EACH (sample, &codec->samples) unit_ns = common_divisor(sample->weight_ns, unit_ns);
    VECTOR_FOR_EACH (span, &codec->spans) {
        uint64_t start_ns = codec->samples.items[span->first].start_ns;
        unit_ns = common_divisor(start_ns - codec->threads.items[span->thread].end_ns, unit_ns);
    }
    return MAX(unit_ns, 1);
}

static void encode_sample(const struct store_sample *sample, uint64_t unit_ns,
                          struct store_thread_history *history, struct buffer *column) {
    buffer_put_u8(&column[STATE], (uint8_t)(sample->state | sample->wait << WAIT_SHIFT));
    buffer_put_u8(&column[FLAGS], sample->flags);
    store_put_wide(&column[WEIGHT], sample->weight_ns / unit_ns);
    if (sample->stack == history->last_stack) {
        buffer_put_varint(&column[CHOICE], CHOICE_SAME);
    } else if (sample->stack > history->highest_stack) {
        buffer_put_varint(&column[CHOICE], (uint64_t)(sample->stack - history->highest_stack) + 1);
    } else {
        buffer_put_varint(&column[CHOICE], CHOICE_SPELT_OUT);
        store_put_wide(&column[STACK], sample->stack);
    }
    remember(history, sample);
}

/* Encodes the span at `next`, joined with those that continue it. Returns the one after them. */
static size_t encode_span(struct store_sample_codec *codec, size_t next, uint64_t unit_ns,
                          struct buffer *column) {
    const struct store_span *spans = codec->spans.items;
    const struct store_sample *samples = codec->samples.items;
    uint32_t thread = spans[next].thread, length = 0;
    struct store_thread_history *history = &codec->threads.items[thread];
    buffer_put_varint(&column[THREAD], thread - (next ? spans[next - 1].thread : 0));
    buffer_put_varint(&column[GAP],
                      (samples[spans[next].first].start_ns - history->end_ns) / unit_ns);
    do {
        for (uint32_t i = 0; i < spans[next].count; i++)
            encode_sample(&samples[spans[next].first + i], unit_ns, history, column);
        length += spans[next++].count;
    } while (next < codec->spans.count && spans[next].thread == thread &&
             samples[spans[next].first].start_ns == history->end_ns);
    buffer_put_varint(&column[LENGTH], length);
    return next;
}

void store_samples_encode(struct store_sample_codec *codec, struct store_columns *out) {
    qsort(codec->spans.items, codec->spans.count, sizeof *codec->spans.items, compare_spans);
    VECTOR_RESERVE(&codec->threads, (size_t)VECTOR_LAST(&codec->spans).thread + 1);
    uint64_t unit_ns = find_unit_ns(codec);
    out->count = COLUMNS;
    buffer_put_varint(&out->column[UNIT], unit_ns);
    for (size_t next = 0; next < codec->spans.count;)
        next = encode_span(codec, next, unit_ns, out->column);
    codec->samples.count = codec->spans.count = 0;
}

static const char malformed[] = "a block of samples is malformed";

/* Moves `time_ns` on by `units`. False if it would wrap, which is how disorder shows. */
static bool advance(uint64_t *time_ns, uint64_t units, uint64_t unit_ns) {
    uint64_t step_ns;
    return !__builtin_mul_overflow(units, unit_ns, &step_ns) &&
           !__builtin_add_overflow(*time_ns, step_ns, time_ns);
}

/* The decoder is bound by mispredicted branches, and most numbers have one byte or two. */
__attribute__((always_inline)) static inline uint64_t get_small(struct cursor *in) {
    if (cursor_left(in) < 2 || in->next[0] & in->next[1] & 0x80) return cursor_varint(in);
    uint64_t first = in->next[0], is_long = first >> 7;
    uint64_t value = (first & 0x7f) | ((uint64_t)in->next[1] << 7 & -is_long);
    in->next += 1 + is_long;
    return value;
}

__attribute__((always_inline)) static inline uint64_t get_wide(struct cursor *low,
                                                               struct cursor *high) {
    uint64_t value = get_small(high);
    if (value >> 56) cursor_fail(high);
    return value << 8 | cursor_u8(low);
}

/* Each of these fills in some fields of a span's samples. A loop for each keeps its cursors in
 * registers. */
static const char *decode_states(struct store_sample *samples, size_t count,
                                 struct cursor *column) {
    const uint8_t *states = cursor_bytes(&column[STATE], count);
    const uint8_t *flags = cursor_bytes(&column[FLAGS], count);
    if (!states || !flags) return malformed;
    bool is_unknown = false;
    for (size_t i = 0; i < count; i++) {
        uint8_t state = states[i] & STATE_MASK, wait = states[i] >> WAIT_SHIFT, flag = flags[i];
        is_unknown |=
            (state >= STORE_STATE_COUNT) | (wait >= STORE_WAIT_COUNT) | (flag > KNOWN_FLAGS);
        samples[i].state = state;
        samples[i].wait = wait;
        samples[i].flags = flag;
    }
    return is_unknown ? "a sample is in no known state" : NULL;
}

static bool decode_times(struct store_sample *samples, size_t count, struct cursor *column,
                         uint64_t unit_ns, struct store_thread_history *history) {
    struct cursor low = column[WEIGHT], high = column[WEIGHT + 1];
    uint64_t time_ns = history->end_ns;
    if (!advance(&time_ns, cursor_varint(&column[GAP]), unit_ns)) return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t start_ns = time_ns;
        if (!advance(&time_ns, get_wide(&low, &high), unit_ns)) return false;
        samples[i].start_ns = start_ns;
        samples[i].weight_ns = time_ns - start_ns;
    }
    column[WEIGHT] = low;
    column[WEIGHT + 1] = high;
    history->end_ns = time_ns;
    return true;
}

static bool decode_stacks(struct store_sample *samples, size_t count, struct cursor *column,
                          uint32_t stack_count, struct store_thread_history *history) {
    struct cursor choices = column[CHOICE], low = column[STACK], high = column[STACK + 1];
    uint64_t stack = history->last_stack, highest = history->highest_stack;
    for (size_t i = 0; i < count; i++) {
        uint64_t choice = cursor_varint(&choices);
        if (choice == CHOICE_SPELT_OUT) stack = get_wide(&low, &high);
        else if (choice != CHOICE_SAME) stack = highest + MIN(choice - 1, ID_NONE);
        if (stack >= stack_count) return false;
        samples[i].stack = (uint32_t)stack;
        highest = MAX(highest, stack);
    }
    column[CHOICE] = choices;
    column[STACK] = low;
    column[STACK + 1] = high;
    history->last_stack = (uint32_t)stack;
    history->highest_stack = (uint32_t)highest;
    return true;
}

static const char *decode_span(struct store_sample_codec *codec, struct store_span span,
                               uint64_t unit_ns, uint32_t stack_count, struct cursor *column) {
    struct store_thread_history *history = &codec->threads.items[span.thread];
    struct store_sample *samples = codec->samples.items + span.first;
    if (!decode_times(samples, span.count, column, unit_ns, history))
        return "a thread's samples are out of order";
    if (!decode_stacks(samples, span.count, column, stack_count, history))
        return "a sample has a stack that is not defined";
    return decode_states(samples, span.count, column);
}

const char *store_samples_decode(struct store_sample_codec *codec, struct cursor payload,
                                 struct store_decoding *decoding) {
    struct cursor column[COLUMNS];
    if (!store_columns_split(payload, column, COLUMNS)) return malformed;
    uint64_t unit_ns = cursor_varint(&column[UNIT]);
    size_t count = cursor_left(&column[STATE]);
    if (!unit_ns || count > STORE_MAX_BLOCK_ITEMS) return malformed;

    VECTOR_RESERVE(&codec->threads, decoding->defined.threads);
    VECTOR_RESERVE(&codec->samples, count);
    codec->spans.count = 0;
    for (struct store_span span = {0}; span.first < count; span.first += span.count) {
        span.thread += store_get_below(&column[THREAD], decoding->defined.threads - span.thread);
        if (column[THREAD].failed) return "a sample has a thread that is not defined";
        span.count = store_get_below(&column[LENGTH], count - span.first + 1);
        if (!span.count) return malformed;
        const char *damage = decode_span(codec, span, unit_ns, decoding->defined.stacks, column);
        if (damage) return damage;
        VECTOR_PUSH(&codec->spans, span);
    }
    if (!store_columns_consumed(column, COLUMNS)) return malformed;

    if (!decoding->visitor->samples) return NULL;
    VECTOR_FOR_EACH (span, &codec->spans)
        decoding->visitor->samples(decoding->context, span->thread,
                                   codec->samples.items + span->first, span->count);
    return NULL;
}

bool store_samples_list_spans(struct cursor start,
                              void (*take)(void *context, uint64_t thread, size_t count),
                              void *context) {
    struct cursor column[LENGTH + 1];
    for (int i = 0; i <= LENGTH; i++) column[i] = cursor_slice(&start, cursor_varint(&start));
    if (start.failed) return false;
    for (uint64_t thread = 0, room = STORE_MAX_BLOCK_ITEMS; cursor_left(&column[LENGTH]);) {
        thread += cursor_varint(&column[THREAD]);
        size_t count = store_get_below(&column[LENGTH], room + 1);
        if (!count) break;
        take(context, thread, count);
        room -= count;
    }
    return true;
}

void store_sample_codec_free(struct store_sample_codec *codec) {
    VECTOR_FREE(&codec->threads);
    VECTOR_FREE(&codec->samples);
    VECTOR_FREE(&codec->spans);
}
