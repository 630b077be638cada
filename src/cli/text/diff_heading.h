/* The top of a diff: the two profiles, the overall speed-up, and what makes them hard to compare.
 */
#pragma once

#include "cli/text/page.h"
#include "query/diff.h"

/* `selected` is the selectors as they were typed, or "". */
void diff_heading_print(const struct page *page, const struct diff *diff,
                        const char *const paths[DIFF_SIDES], const char *selected);
/* Only its last part: what makes them hard to compare. */
void diff_heading_print_caveats(const struct page *page, const struct diff *diff);
