/* Two halves of a job, side by side. */
#pragma once

/* Calls `work` with each context, the second on a thread of its own if one can be had. */
void pair_run(void *(*work)(void *context), void *first, void *second);
