#include "serve/page_file.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/json.h"
#include "query/selector_options.h"
#include "serve/bundle.h"
#include "serve/routes.h"

#include <string.h>

enum { MOST_FILES = 100, MOST_SOURCE_LINES = 400000 };

struct gathering {
    struct viewer viewer;
    struct buffer selectors;
};

static struct error *ask(struct gathering *gathering, const char *route, const char *parameters,
                         json_t **answer) {
    const char *selectors = buffer_string(&gathering->selectors);
    AUTO_FREE char *query =
        memory_format("%s%s%s", parameters, *parameters && *selectors ? "&" : "", selectors);
    if (routes_answer(&gathering->viewer, false, route, query, answer) == ROUTE_OK) return NULL;
    return error_new("%s", json_string_value(json_object_get(*answer, "error")));
}

static size_t count_in(const json_t *object, const char *name) {
    return (size_t)json_integer_value(json_object_get(object, name));
}

/* The route gives a long text in parts. */
static struct error *add_source(struct gathering *gathering, size_t file, json_t *sources) {
    json_auto_t *source = NULL;
    AUTO_FREE char *parameters = memory_format("file=%zu", file);
    TRY(ask(gathering, "source", parameters, &source));
    json_t *text = json_object_get(source, "text");
    while (json_array_size(text) < count_in(source, "line_count")) {
        json_auto_t *part = NULL;
        AUTO_FREE char *rest = memory_format("%s&offset=%zu", parameters, json_array_size(text));
        TRY(ask(gathering, "source", rest, &part));
        json_array_extend(text, json_object_get(part, "text"));
    }
    json_array_append(sources, source);
    return NULL;
}

/* The heaviest files, and of those the user's own first. */
static struct error *add_sources(struct gathering *gathering, json_t *answers) {
    json_t *sources = json_array(), *row;
    json_object_set_new(answers, "sources", sources);
    const json_t *rows = json_object_get(json_object_get(answers, "files"), "rows");
    size_t line_count = 0, at;
    for (int wants_own = 1; wants_own >= 0; wants_own--) json_array_foreach(rows, at, row) {
            if (json_array_size(sources) == MOST_FILES || line_count >= MOST_SOURCE_LINES) break;
            if (json_is_true(json_object_get(row, "own")) != wants_own ||
                !json_is_integer(json_object_get(row, "file_id")))
                continue;
            TRY(add_source(gathering, count_in(row, "file_id"), sources));
            line_count +=
                count_in(json_array_get(sources, json_array_size(sources) - 1), "line_count");
        }
    return NULL;
}

static struct error *gather(struct gathering *gathering, json_t *answers) {
    static const struct {
        const char *name, *route, *parameters;
        bool is_optional; /* Not every profile can answer. */
    } wanted[] = {
        {"summary", "summary", ""},      {"folded", "table", "fold=1&limit=500"},
        {"total", "table", "limit=500"}, {"self", "table", "sort=self&limit=500"},
        {"files", "table", "by=file"},   {"flame", "flame", "limit=8000"},
        {"advice", "advice", "", true},  {"timeline", "timeline", "steps=1000", true},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++) {
        json_auto_t *answer = NULL;
        struct error *error = ask(gathering, wanted[i].route, wanted[i].parameters, &answer);
        if (error && !wanted[i].is_optional) return error;
        json_object_set(answers, wanted[i].name, error ? json_null() : answer);
        error_free(error);
    }
    return add_sources(gathering, answers);
}

/* With no "<", nothing in the answers can end their element or start a comment. */
static void write_answers(const json_t *answers, FILE *out) {
    AUTO_FREE char *text = routes_text(answers);
    fputs("<script type=\"application/json\" id=\"answers\">", out);
    for (const char *at = text; *at; at++)
        if (*at == '<') fputs("\\u003c", out);
        else fputc(*at, out);
    fputs("</script>\n", out);
}

/* In a URL, the script cannot end its element either. */
static void write_script(FILE *out) {
    AUTO_FREE char *script = bundle_script("exported.js");
    fputs("<script type=\"module\" src=\"data:text/javascript,", out);
    for (const unsigned char *at = (unsigned char *)script; *at; at++)
        if (*at < ' ' || *at > '~' || strchr("\"#%&<?\\", *at)) fprintf(out, "%%%02X", *at);
        else fputc(*at, out);
    fputs("\"></script>\n", out);
}

static void write_page(const json_t *answers, FILE *out) {
    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src data:; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>dwell</title>\n<style>\n",
          out);
    AUTO_FREE char *styles = bundle_styles();
    fprintf(out, "%s</style>\n", styles);
    write_answers(answers, out);
    write_script(out);
    fputs("<body aria-busy=\"true\"><p class=\"notice\">This profile needs JavaScript to be shown. "
          "If this is a preview, save the file and open it in a browser.</p></body>\n</html>\n",
          out);
}

struct error *page_file_write(const struct sources *sources, const char *path,
                              const struct options *options, FILE *out) {
    struct gathering gathering = {0};
    viewer_borrow(&gathering.viewer, DIFF_AFTER, file_base_name(path), sources->profile);
    gathering.viewer.sides[DIFF_AFTER].sources.maps = sources->maps;
    gathering.viewer.sides[DIFF_AFTER].sources.map_count = sources->map_count;
    parameters_format(&gathering.selectors, options, SELECTOR_OPTION_NAMES);
    AUTO_FREE char *selected = selector_describe(options);
    json_t *status;
    routes_answer(&gathering.viewer, false, "status", "", &status);
    json_auto_t *answers =
        json_pack("{s:o, s:o}", "status", status, "selected", json_from_text(selected));
    struct error *error = gather(&gathering, answers);
    if (!error) write_page(answers, out);
    buffer_free(&gathering.selectors);
    viewer_close(&gathering.viewer);
    return error;
}
