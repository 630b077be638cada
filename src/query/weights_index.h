/* Running sums of a large profile at a few moments. With them, the weights of any range come from
 * the samples between each of its ends and the nearest of those moments: at most an eighth of all.
 * They are those that weights_new would give, but for the rounding of `squares`. */
#pragma once

#include "query/weights.h"

struct weights_index;

/* Whether the selection is one that an index can serve: of active time, in all threads and stacks.
 */
bool weights_index_serves(const struct selection *selection);
/* Whether it serves the selection, and would be quicker than reading its samples. */
bool weights_index_pays(const struct selection *selection);

/* It reads every sample once, and is of no use after the profile has grown. */
struct weights_index *weights_index_new(const struct profile *profile);
/* The selection must be one that it serves. */
struct weights weights_index_weigh(struct weights_index *index, const struct selection *selection);
/* Accepts NULL. */
void weights_index_free(struct weights_index *index);
