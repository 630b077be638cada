/* api/source. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/text/caveats.h"
#include "query/links.h"
#include "query/regions.h"
#include "serve/request.h"

enum { MOST_LINES = 20000, MOST_LINE_BYTES = 2000, MOST_LINKS = 20 };

struct listing {
    struct request *request;
    const struct weights *weights;
    uint32_t file;
    enum grouping by; /* Lines, or functions. */
};

static int compare_lines(const void *first, const void *second) {
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
    json_int_t x = json_integer_value(json_object_get(a, "line"));
    json_int_t y = json_integer_value(json_object_get(b, "line"));
    return (x > y) - (x < y);
}

/* For each site, whether its line, or else its function's definition, is in the file. */
static bool *sites_in_file(const struct listing *listing) {
    const struct profile *profile = listing->request->profile;
    bool *sites = memory_allocate(profile->sites.count, sizeof *sites);
    for (uint32_t i = 0; listing->file != ID_NONE && i < profile->sites.count; i++) {
        const struct profile_site *site = &profile->sites.items[i];
        sites[i] = listing->by == GROUP_LINE
                       ? site->line && site->file == listing->file
                       : profile_site_function(profile, i)->file == listing->file;
    }
    return sites;
}

/* The rows of lines get what they call, and those of functions the lines that call them. */
static void add_rows(const struct listing *listing, const char *name, const char *links_name) {
    struct viewer_side *side = listing->request->side;
    const struct weights *weights = listing->weights;
    bool is_of_lines = listing->by == GROUP_LINE;
    AUTO_FREE bool *sites = sites_in_file(listing);
    CLEANUP(table_free) struct table table = table_new(weights, listing->by, TABLE_BY_TOTAL);
    VECTOR(json_t *) rows = {0};
    CLEANUP(id_map_free) struct id_map places = {0};
    VECTOR_FOR_EACH (row, &table.rows) {
        if (!sites[row->subject] || rows.count == MOST_LINES) continue;
        id_map_put(&places, table_key(&table, row), (uint32_t)rows.count);
        VECTOR_PUSH(&rows, answer_row(side, &table, row));
        answer_add_list(VECTOR_LAST(&rows), links_name);
    }
    CLEANUP(links_free)
    struct links links =
        links_new(weights, (struct link_end){is_of_lines ? sites : NULL, GROUP_LINE},
                  (struct link_end){is_of_lines ? NULL : sites, GROUP_FUNCTION});
    VECTOR_FOR_EACH (link, &links.all) {
        /* A mark is a part of the line's own function. What it calls has a link from that line. */
        if (is_of_lines &&
            function_is_code_mark(profile_site_function(side->profile, link->callee)))
            continue;
        uint32_t own = is_of_lines ? link->caller : link->callee;
        uint32_t place = id_map_get(&places, grouping_key(side->profile, listing->by, own));
        json_t *list = place < rows.count ? json_object_get(rows.items[place], links_name) : NULL;
        if (!list || json_array_size(list) == MOST_LINKS) continue;
        json_t *other = is_of_lines ? answer_frame(side, GROUP_FUNCTION, link->callee)
                                    : answer_line(side, link->caller);
        json_array_append_new(list, answer_with_total(other, weights, link->tally.total_ns));
    }
    if (rows.count) qsort(rows.items, rows.count, sizeof(json_t *), compare_lines);
    json_t *list = answer_add_list(listing->request->answer, name);
    VECTOR_FOR_EACH (row, &rows) json_array_append_new(list, *row);
    VECTOR_FREE(&rows);
}

static char *caveat_of(const struct profile *profile, const struct source *source, uint32_t file,
                       uint32_t function) {
    if (source->disk_path)
        return memory_format(
            "The text is read from %s, which may have changed since the recording.",
            source->disk_path);
    if (source->lines.count) return NULL;
    if (file != ID_NONE)
        return memory_format("The profile does not hold the text of %s; `dwell view "
                             "--source-map OLD=NEW` finds it.",
                             profile_file_path(profile, file));
    uint32_t module = profile->functions.items[function].module;
    AUTO_FREE char *cause = caveats_of_module(profile, &profile->modules.items[module]);
    return memory_format("It has no source lines: %s.",
                         cause ? cause : "its code has no debug information");
}

static struct error *add_text(struct request *request, const struct source *source) {
    size_t offset, limit = MOST_LINES;
    TRY(request_offset(request, &offset));
    TRY(request_limit(request, MOST_LINES, &limit));
    const char *origin = source->disk_path ? "disk" : "profile";
    answer_set(request->answer, "origin", json_from_text(source->lines.count ? origin : NULL));
    answer_set_count(request->answer, "line_count", source->lines.count);
    answer_set_count(request->answer, "offset", offset);
    json_t *text = answer_add_list(request->answer, "text");
    for (size_t i = offset; i < MIN(source->lines.count, offset + limit); i++) {
        AUTO_FREE char *line = memory_format("%.*s", MOST_LINE_BYTES, source->lines.items[i]);
        json_array_append_new(text, json_from_text(line));
    }
    return NULL;
}

/* Assembly has lines, but no definition. */
static uint32_t file_of_function(const struct profile *profile, uint32_t function) {
    uint32_t file = profile->functions.items[function].file;
    VECTOR_FOR_EACH (site, &profile->sites)
        if (file == ID_NONE && site->function == function) file = site->file;
    return file;
}

static struct error *answer_source(struct request *request) {
    const struct profile *profile = request->profile;
    struct listing listing = {request};
    uint32_t function;
    TRY(request_id(request, "file", profile->files.count, &listing.file));
    TRY(request_id(request, "function", profile->functions.count, &function));
    if (listing.file == ID_NONE && function == ID_NONE)
        return error_new("give file=ID or function=ID");
    if (listing.file == ID_NONE) listing.file = file_of_function(profile, function);
    TRY(request_weights(request, &listing.weights));
    const struct source none = {0};
    bool has_file = listing.file != ID_NONE;
    const struct source *source =
        has_file ? sources_get(&request->side->sources, listing.file) : &none;
    answer_set(request->answer, "file", json_from_text(profile_file_path(profile, listing.file)));
    answer_set(request->answer, "file_id", has_file ? json_integer(listing.file) : json_null());
    AUTO_FREE char *caveat = caveat_of(profile, source, listing.file, function);
    answer_set(request->answer, "caveat", json_from_text(caveat));
    TRY(add_text(request, source));
    listing.by = GROUP_LINE;
    add_rows(&listing, "lines", "calls");
    listing.by = GROUP_FUNCTION;
    add_rows(&listing, "functions", "callers");
    return NULL;
}

const struct route source_route = {"source", answer_source, "file|function|offset|limit",
                                   .selects = true};
