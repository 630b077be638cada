/* What a route works with: its parameters, the selection that they make, and the pieces of JSON
 * that routes share. Every function that returns JSON returns a new reference. */
#pragma once

#include "formats/json.h"
#include "query/selector_options.h"
#include "serve/routes.h"

#define REQUEST_SELECTOR_NAMES SELECTOR_OPTION_NAMES "|pick|focus-function"

struct request {
    struct viewer *viewer;
    struct viewer_side *side;
    const struct profile *profile; /* The side's. */
    struct options options;
    json_t *answer;
    enum route_status failure; /* Of an error. It starts as ROUTE_WRONG_PARAMETER. */
};

/* Gives an error another status. Passes NULL through. */
MUST_CHECK struct error *request_fail(struct request *request, enum route_status status,
                                      struct error *error);
/* Fails unless two profiles are open. */
MUST_CHECK struct error *request_need_both(struct request *request);

/* The selection and its sums, which last until the next request. */
MUST_CHECK struct error *request_weigh(struct request *request, const struct viewed **viewed);
/* The same, and it puts their heading in the answer. */
MUST_CHECK struct error *request_weights(struct request *request, const struct weights **weights);
/* Only the selection, for a route that reads samples itself. It is of time, in every state. The
 * caller frees it, after a failure too. */
MUST_CHECK struct error *request_select_time(struct request *request, struct selection *selection);

/* `limit` holds the default. */
MUST_CHECK struct error *request_limit(const struct request *request, long most, size_t *limit);
MUST_CHECK struct error *request_offset(const struct request *request, size_t *offset);
/* An id below `count`, or ID_NONE if it is not given. */
MUST_CHECK struct error *request_id(struct request *request, const char *name, size_t count,
                                    uint32_t *id);

struct lane_list {
    struct lane *items;
    size_t count, capacity;
};

void lane_list_free(struct lane_list *lanes);
/* Adds the lanes that a parameter names, each once. */
MUST_CHECK struct error *request_lanes(struct request *request, const char *name,
                                       struct lane_list *lanes);

/* These take the value's reference. */
void answer_set(json_t *object, const char *name, json_t *value);
void answer_set_count(json_t *object, const char *name, uint64_t count);
/* Sets a new empty list, and returns it as a borrowed reference. */
json_t *answer_add_list(json_t *object, const char *name);
struct page;
/* Sets `caveats` to the paragraphs that `print` gives the terminal. */
void answer_set_caveats(json_t *object, void (*print)(const struct page *, const void *subject),
                        const void *subject);
/* Sets `from_ns` and `to_ns`. */
void answer_set_range(json_t *object, struct span range);

/* A site as a frame of one of the groupings of frames. */
json_t *answer_frame(const struct viewer_side *side, enum grouping by, uint32_t site);
/* The frame of a line, with its `source`. */
json_t *answer_line(struct viewer_side *side, uint32_t site);
json_t *answer_row(struct viewer_side *side, const struct table *table, const struct row *row);
/* Adds what a frame has beyond a label: its ids, `own`, and for a line its `source`. */
void answer_add_identity(json_t *object, struct viewer_side *side, enum grouping by, uint32_t site);
/* Adds `total` and `total_percent`, and returns the object. */
json_t *answer_with_total(json_t *object, const struct weights *weights, uint64_t total_ns);
