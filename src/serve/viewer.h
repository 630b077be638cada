/* What the routes answer from: one profile or two, kept up with files that grow, and the sums of
 * the latest selections, since every view of the page asks about the same one. */
#pragma once

#include "formats/import/import.h"
#include "profile/follower.h"
#include "profile/sources.h"
#include "query/diff_lines.h"
#include "query/lanes.h"
#include "query/weights_index.h"
#include "serve/parameters.h"

#include <sys/types.h>

/* A selection with its sums. It does not move. */
struct viewed {
    char *query; /* Its selectors, which `parameters` holds and `selector` points into. */
    struct parameters parameters;
    struct selector selector;
    struct selection selection;
    struct weights weights;
};

enum { VIEWER_KEPT_SELECTIONS = 2 };

struct viewer_side {
    const char *path;
    const struct profile *profile; /* NULL if the side is not in use. */
    struct sources sources;
    struct import_options importing;
    struct viewed *recent[VIEWER_KEPT_SELECTIONS]; /* The latest first. */
    struct lanes lanes;                            /* Without threads until it is asked for. */
    struct weights_index *index;                   /* NULL until it pays. */

    struct profile *loaded;            /* From a pipe, or imported. */
    struct profile_follower *follower; /* For a regular file, which these are about. */
    int descriptor;
    off_t read_bytes;
    uint64_t next_read_ns;
};

/* Zeroed, it is closed. With one profile, that is DIFF_AFTER. */
struct viewer {
    struct viewer_side sides[DIFF_SIDES];
    uint64_t generation;
};

/* `path` must outlive the viewer. "-" is standard input. */
MUST_CHECK struct error *viewer_open(struct viewer *viewer, enum diff_side which, const char *path);
/* The same for a profile that is in memory, and stays the caller's. */
void viewer_borrow(struct viewer *viewer, enum diff_side which, const char *path,
                   const struct profile *profile);
/* Reads what the files have gained, unless that would take up too much of the time. */
MUST_CHECK struct error *viewer_refresh(struct viewer *viewer);
void viewer_close(struct viewer *viewer);

/* The kept selection for `query`, or NULL. */
struct viewed *viewer_recall(struct viewer_side *side, const char *query);
/* Frees the oldest, takes `viewed`, and makes the sums of its selection. */
void viewer_keep(struct viewer_side *side, struct viewed *viewed);
/* Accepts a pointer to NULL. */
void viewed_free(struct viewed **viewed);
const struct lanes *viewer_lanes(struct viewer_side *side);
