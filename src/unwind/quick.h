/* The walk for the usual stack, in which each caller is found from the stack pointer or the frame
 * pointer by a simple rule. It follows only those two registers, and has each site's rule in a
 * quarter of a cache line. On any other stack it gives up, and the general walk starts afresh. */
#pragma once

#include "unwind/unwind.h"

/* True if it reached the root. The frames are then those that the general walk would give. */
bool quick_walk(const struct unwind_request *request, struct unwind_frames *frames);
