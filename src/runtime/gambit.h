/* Gambit Scheme 4.9.3 on a 64-bit CPU. docs/scheme.md says what is read and how. */
#pragma once

#include "runtime/runtime.h"

#define GAMBIT_MARKS "___gstate0", "libgambit.so", "libgambitgs"

extern const struct runtime gambit_runtime;
