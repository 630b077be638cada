/* The pieces of JSON that serve/request.h declares. */
#include "serve/request.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/text/page.h"
#include "profile/origin.h"

#include <string.h>

/* A generated file may be one huge line. */
enum { MOST_SOURCE_BYTES = 400 };

void answer_set(json_t *object, const char *name, json_t *value) {
    json_object_set_new_nocheck(object, name, value);
}

void answer_set_count(json_t *object, const char *name, uint64_t count) {
    answer_set(object, name, json_from_count(count));
}

json_t *answer_add_list(json_t *object, const char *name) {
    json_t *list = json_array();
    answer_set(object, name, list);
    return list;
}

/* A page that does not wrap puts each paragraph on one line. */
void answer_set_caveats(json_t *object, void (*print)(const struct page *, const void *subject),
                        const void *subject) {
    json_t *list = answer_add_list(object, "caveats");
    AUTO_FREE char *text = NULL;
    size_t size;
    struct page page = {.out = open_memstream(&text, &size), .unicode = true};
    if (!page.out) return;
    print(&page, subject);
    fclose(page.out);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*line) json_array_append_new(list, json_from_text(line + strspn(line, "! ")));
}

void answer_set_range(json_t *object, struct span range) {
    answer_set_count(object, "from_ns", range.start_ns);
    answer_set_count(object, "to_ns", range.end_ns);
}

static json_t *json_of_id(uint32_t id) {
    return id == ID_NONE ? json_null() : json_integer(id);
}

static void add_ids(json_t *object, const struct profile *profile, enum grouping by, uint32_t id) {
    uint32_t function = ID_NONE, file = ID_NONE;
    if (grouping_is_of_frames(by) && by != GROUP_MODULE) file = profile->sites.items[id].file;
    if (by == GROUP_LINE || by == GROUP_FUNCTION) function = profile->sites.items[id].function;
    if (by == GROUP_FUNCTION) file = profile->functions.items[function].file;
    if (!json_object_get(object, "symbol")) answer_set(object, "symbol", json_null());
    answer_set(object, "function_id", json_of_id(function));
    answer_set(object, "file_id", json_of_id(file));
    answer_set(object, "own",
               json_boolean(grouping_is_of_frames(by) && origin_is_own(profile, id)));
}

static json_t *source_of(struct viewer_side *side, uint32_t id) {
    const struct profile_site *site = &side->profile->sites.items[id];
    const char *text =
        site->line ? source_line(sources_get(&side->sources, site->file), site->line) : NULL;
    AUTO_FREE char *start = text ? memory_format("%.*s", MOST_SOURCE_BYTES, text) : NULL;
    return json_from_text(start);
}

void answer_add_identity(json_t *object, struct viewer_side *side, enum grouping by,
                         uint32_t site) {
    add_ids(object, side->profile, by, site);
    if (by == GROUP_LINE) answer_set(object, "source", source_of(side, site));
}

json_t *answer_frame(const struct viewer_side *side, enum grouping by, uint32_t site) {
    struct label label = grouping_label(side->profile, by, site);
    json_t *frame = json_of_label(&label);
    add_ids(frame, side->profile, by, site);
    return frame;
}

json_t *answer_line(struct viewer_side *side, uint32_t site) {
    json_t *frame = answer_frame(side, GROUP_LINE, site);
    answer_set(frame, "source", source_of(side, site));
    return frame;
}

json_t *answer_row(struct viewer_side *side, const struct table *table, const struct row *row) {
    json_t *object = json_of_table_row(table, row);
    answer_add_identity(object, side, table->by, row->subject);
    if (table->by == GROUP_THREAD || table->by == GROUP_PROCESS) {
        struct lane lane = {table->by == GROUP_THREAD ? LANE_THREAD : LANE_PROCESS, row->subject};
        answer_set(object, "lane", json_string(lane_name(lane).text));
    }
    return object;
}

json_t *answer_with_total(json_t *object, const struct weights *weights, uint64_t total_ns) {
    answer_set_count(object, "total", total_ns);
    answer_set(object, "total_percent",
               json_from_percent(percent_of(total_ns, weights->whole.total_ns)));
    return object;
}
