/* A setuid or setgid program, or one with file capabilities, gets no privileges if it is started
 * while traced. A stop can overlap an exec by chance, and this puts that right. */
#pragma once

#include "sampler/stop.h"

/* For a 64-bit process that is held at the end of exec, before its first instruction. If the
 * program is privileged, sets the registers so that, once released, it makes the same exec again.
 * Returns whether it has. The process must then be left alone until that exec is over. */
bool exec_again_if_privileged(struct stop *stop);
