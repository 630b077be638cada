/* Two halves of a job, side by side. */
#pragma once

/* A loop over fewer items than this hardly repays a second thread. */
enum { PAIR_LEAST_ITEMS = 500000 };

/* Calls `work` with each context, the second on a thread of its own if one can be had. */
void pair_run(void *(*work)(void *context), void *first, void *second);
