/* The stages of making weights, for the modules that make them in other ways than weights_new. */
#pragma once

#include "query/weights.h"

/* With no time yet. */
struct weights weights_begin(const struct selection *selection);
/* The tally of a stack, which is made if it has none. */
struct tally *weights_make_tally(struct weights *weights, uint32_t stack);
void weights_add_slice(struct weights *weights, uint32_t thread, const struct slice *slice,
                       bool is_negative);
/* Once the tallies of stacks, threads and activities are there. */
void weights_finish(struct weights *weights);
