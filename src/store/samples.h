/* The block of samples. They are stored in spans: samples of one thread with no gap between them,
 * so that a weight is all that places a sample in time. */
#pragma once

#include "base/vector.h"
#include "store/columns.h"
#include "store/decoding.h"

struct store_span {
    uint32_t thread;
    uint32_t first, count; /* In the codec's `samples`. */
};

/* Where a thread's earlier samples left off. */
struct store_thread_history {
    uint64_t end_ns;
    uint32_t last_stack, highest_stack;
};

/* What carries over from block to block, for either direction. Starts zeroed. */
struct store_sample_codec {
    VECTOR(struct store_thread_history) threads;
    /* Those of the present block. */
    VECTOR(struct store_sample) samples;
    VECTOR(struct store_span) spans;
};

void store_samples_add(struct store_sample_codec *codec, uint32_t thread,
                       const struct store_sample *sample);
/* Encodes what has been added since the last time. */
void store_samples_encode(struct store_sample_codec *codec, struct store_columns *out);
const char *store_samples_decode(struct store_sample_codec *codec, struct cursor payload,
                                 struct store_decoding *decoding);
/* Gives the thread and length of each span, from no more than the start of a payload, and
 * unchecked. False, having given none, if it needs more of it. */
bool store_samples_list_spans(struct cursor start,
                              void (*take)(void *context, uint64_t thread, size_t count),
                              void *context);
void store_sample_codec_free(struct store_sample_codec *codec);
