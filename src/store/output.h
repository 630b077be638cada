/* The thread that compresses blocks and writes them. It has every signal blocked, so a closed pipe
 * or a file size limit is an errno here and never a signal to the process. It uses no stdio and no
 * lock but its own and malloc's, so the process may fork; the child must leave the output alone. */
#pragma once

#include "base/error.h"
#include "store/block.h"
#include "store/columns.h"

struct store_output;

/* `offset` is how much of the file there is already. At 0, it returns once the header is written.
 */
MUST_CHECK struct error *store_output_open(int descriptor, uint64_t offset,
                                           struct store_output **output);
/* Queues a block, taking what `columns` holds. Never waits for the descriptor. */
void store_output_add(struct store_output *output, enum store_block_type type,
                      struct store_columns *columns);
/* The same for a copy of a block that is compressed already. */
void store_output_add_stored(struct store_output *output, const struct store_block *block);
/* Waits until the thread has written all that is queued. */
void store_output_wait(struct store_output *output);
/* The failure that stopped the writing, the first time that it is asked for. */
MUST_CHECK struct error *store_output_check(struct store_output *output);
/* Waits for the queue to be written, checks, and frees the output. */
MUST_CHECK struct error *store_output_close(struct store_output *output);
