#include "serve/viewer.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/refine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Larger sums are not kept beside those of a later selection. */
enum { MOST_SPARE_TALLIES = 50000 };

void viewed_free(struct viewed **viewed) {
    if (!*viewed) return;
    weights_free(&(*viewed)->weights);
    selection_free(&(*viewed)->selection);
    parameters_free(&(*viewed)->parameters);
    free((*viewed)->query);
    free(TAKE(*viewed));
}

static void put_first(struct viewer_side *side, size_t freed_place, struct viewed *viewed) {
    memmove(side->recent + 1, side->recent, freed_place * sizeof(struct viewed *));
    side->recent[0] = viewed;
}

struct viewed *viewer_recall(struct viewer_side *side, const char *query) {
    for (size_t i = 0; i < VIEWER_KEPT_SELECTIONS; i++) {
        if (!side->recent[i] || strcmp(side->recent[i]->query, query) != 0) continue;
        put_first(side, i, side->recent[i]);
        return side->recent[0];
    }
    return NULL;
}

static struct weights weigh(struct viewer_side *side, const struct selection *selection) {
    if (!side->index && weights_index_pays(selection))
        side->index = weights_index_new(side->profile);
    return side->index && weights_index_serves(selection)
               ? weights_index_weigh(side->index, selection)
               : weights_new(selection);
}

void viewer_keep(struct viewer_side *side, struct viewed *viewed) {
    for (size_t i = 0; i < VIEWER_KEPT_SELECTIONS; i++)
        if (i == VIEWER_KEPT_SELECTIONS - 1 ||
            (side->recent[i] && side->recent[i]->weights.tallies.count > MOST_SPARE_TALLIES))
            viewed_free(&side->recent[i]);
    viewed->weights = weigh(side, &viewed->selection);
    put_first(side, VIEWER_KEPT_SELECTIONS - 1, viewed);
}

const struct lanes *viewer_lanes(struct viewer_side *side) {
    if (side->lanes.threads) return &side->lanes;
    struct viewed *everything = viewer_recall(side, "");
    if (!everything) {
        everything = memory_allocate(1, sizeof *everything);
        everything->query = memory_copy_string("");
        everything->selection = selection_new(side->profile, &everything->selector);
        viewer_keep(side, everything);
    }
    side->lanes = lanes_new(&everything->weights);
    return &side->lanes;
}

static void forget_sums(struct viewer_side *side) {
    for (size_t i = 0; i < VIEWER_KEPT_SELECTIONS; i++) viewed_free(&side->recent[i]);
    lanes_free(&side->lanes);
    weights_index_free(TAKE(side->index));
}

void viewer_borrow(struct viewer *viewer, enum diff_side which, const char *path,
                   const struct profile *profile) {
    struct viewer_side *side = &viewer->sides[which];
    side->path = path;
    side->profile = side->sources.profile = profile;
}

static struct error *read_more(struct viewer_side *side, off_t size) {
    uint64_t began_ns = clock_now_ns();
    forget_sums(side);
    side->read_bytes = size;
    TRY(error_wrap(profile_follower_update(side->follower), "cannot read %s", side->path));
    /* At most half of the time goes on reading. */
    side->next_read_ns = 2 * clock_now_ns() - began_ns;
    return NULL;
}

struct error *viewer_open(struct viewer *viewer, enum diff_side which, const char *path) {
    struct viewer_side *side = &viewer->sides[which];
    struct stat status;
    bool is_copy;
    TRY(import_open_once(path, &side->importing, &side->descriptor, &is_copy));
    if (is_copy || fstat(side->descriptor, &status)) {
        AUTO_CLOSE int copy = take_descriptor(&side->descriptor);
        TRY(error_wrap(profile_read(copy, &side->loaded), "cannot read %s", path));
        struct profile *other = viewer->sides[!which].loaded;
        if (other) profile_refine_both(side->loaded, other);
        viewer_borrow(viewer, which, path, side->loaded);
        return NULL;
    }
    side->follower = profile_follower_new(side->descriptor);
    viewer_borrow(viewer, which, path, profile_follower_profile(side->follower));
    TRY(read_more(side, status.st_size));
    side->next_read_ns = 0;
    return NULL;
}

struct error *viewer_refresh(struct viewer *viewer) {
    for (struct viewer_side *side = viewer->sides; side < viewer->sides + DIFF_SIDES; side++) {
        struct stat status;
        if (!side->follower || clock_now_ns() < side->next_read_ns ||
            fstat(side->descriptor, &status) || status.st_size <= side->read_bytes)
            continue;
        viewer->generation++;
        TRY(read_more(side, status.st_size));
    }
    return NULL;
}

void viewer_close(struct viewer *viewer) {
    for (struct viewer_side *side = viewer->sides; side < viewer->sides + DIFF_SIDES; side++) {
        forget_sums(side);
        sources_free(&side->sources);
        profile_free(side->loaded);
        if (side->follower) close(side->descriptor);
        profile_follower_free(side->follower);
    }
}
