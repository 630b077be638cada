/* Finds a routine's loops from where its instructions can go next. A jump backwards is not enough:
 * compilers put rare paths at the end, from where they jump back once. A loop is a strongly
 * connected part of the flow graph, and those inside it are what stays connected without its
 * header. */
#pragma once

#include "code/routine.h"

/* Fills `loops`, and each instruction's `loop`. */
void loops_find(struct routine *routine);

/* Whether the next instruction can run straight after this one. */
bool loops_goes_on(const struct routine *routine, uint32_t at);
