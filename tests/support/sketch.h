/* Small profiles with exact times, written as text. Each line is one of:
 *
 *   image PATH nothing|exports|symbols|lines   The first is /build/app, with lines.
 *   process PID NAME                           Also starts its main thread.
 *   thread TID NAME                            Samples before any are of process 100, "app".
 *   at MS                                      When the thread's next sample starts.
 *   [COUNTx]MS STATE[,FLAG...] FRAME...        Samples, with their stack from the root.
 *   source PATH TEXT | note TEXT | loss MS SAMPLES | unfinished
 *   event METRIC MS WEIGHT FRAME...            In user code. A metric named *-bytes counts bytes.
 *   mark MS TEXT | pause MS | resume MS
 *   region [NAME]                              The thread's next samples are in it, or in none.
 *   visit NAME START_MS LENGTH_MS              What the thread measured of one visit to a region.
 *   run WORD [SAMPLER]                         Ends the run, and starts one of that command.
 *   system-wide                                As the first line: the command is -a.
 *
 * A STATE is user, system, runnable, unknown or the reason of a wait. A FLAG is derived, exact,
 * inferred, placed or open. A FRAME is `[IMAGE!]NAME[@FILE[:LINE[:DEFINED]]]`, with frames that are
 * inlined into it after `+`. IMAGE is a base name, and a FILE that is not absolute is in /src. A
 * NAME may be an address, for code with none. A FRAME may instead be [incomplete], [system],
 * [unsampled], [lost] or [hidden]. In any word, %XX is a byte. A code mark's NAME is its symbol,
 * M.MARK%40FUNCTION. */
#pragma once

#include "profile/profile.h"

/* These abort on a mistake in the sketch. */
void sketch_write(const char *sketch, int descriptor);
struct profile *sketch_load(const char *sketch);
