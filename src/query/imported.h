/* What can be asked of a profile that was imported. Its format may have had no timeline, threads or
 * states, and a question about those is refused, never answered with what stands in for them. */
#pragma once

#include "query/grouping.h"
#include "query/selection.h"

/* The name of the format, or NULL if any run was recorded by dwell. */
const char *imported_format(const struct profile *profile);
/* What is weighed when no metric is named: the format's own, or NULL for time. */
const struct profile_metric *imported_default_metric(const struct profile *profile);

/* Whether the file brought wall-clock time, as dwell's own pprof does. It is the metric `wall`. */
bool imported_has_wall_metric(const struct profile *profile);

/* Of enum store_lack: what any run lacks that can add to the selection. */
uint32_t imported_lacks(const struct selection *selection);
/* "timeline" and so on, for one bit. NULL for STORE_LACKS_WALL_TIME, and past the last. */
const char *imported_lack_name(uint32_t lack);

static inline bool imported_has_margins(const struct selection *selection) {
    return !(imported_lacks(selection) & STORE_LACKS_MARGINS);
}

/* These pass a recorded profile. Their messages follow the file's name and a colon. */
MUST_CHECK struct error *imported_check_selector(const struct profile *profile,
                                                 const struct selector *selector);
MUST_CHECK struct error *imported_check_grouping(const struct selection *selection,
                                                 enum grouping by);
/* Fails if the selection lacks any of `needed`, which is of enum store_lack. */
MUST_CHECK struct error *imported_require(const struct selection *selection, uint32_t needed);
