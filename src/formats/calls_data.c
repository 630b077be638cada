#include "formats/calls_data.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/csv.h"

#include <inttypes.h>

static double share_of(uint64_t part_ns, const struct weights *weights) {
    return percent_of(part_ns, weights->whole.total_ns);
}

static void set_count(json_t *object, const char *name, uint64_t count) {
    json_object_set_new(object, name, json_from_count(count));
}

static json_t *json_of_figures(const struct profile *profile, struct label label, uint32_t site,
                               const struct call_figures *figures) {
    json_t *object = json_of_label(&label);
    bool is_timed = call_figures_are_timed(figures);
    json_object_set_new(object, "function_id",
                        site == ID_NONE ? json_null()
                                        : json_from_count(profile->sites.items[site].function));
    set_count(object, "calls", figures->calls);
    set_count(object, "total", figures->total_ns);
    set_count(object, "self", figures->self_ns);
    json_object_set_new(object, "mean",
                        is_timed ? json_from_count(call_figures_mean_ns(figures)) : json_null());
    json_object_set_new(object, "max",
                        is_timed ? json_from_count(figures->longest_ns) : json_null());
    set_count(object, "untimed", figures->untimed);
    return object;
}

static json_t *json_of_row(const struct call_row *row, const struct weights *weights) {
    const struct profile *profile = weights->selection->profile;
    const struct call_figures *figures = &row->figures;
    json_t *object = json_of_figures(profile, grouping_label(profile, GROUP_FUNCTION, row->site),
                                     row->site, figures);
    json_t *callers = json_array();
    json_object_set_new(object, "total_percent",
                        json_from_percent(share_of(figures->total_ns, weights)));
    json_object_set_new(object, "self_percent",
                        json_from_percent(share_of(figures->self_ns, weights)));
    /* These are measured, not sampled. */
    json_object_set_new(object, "margin_percent", json_from_percent(0));
    set_count(object, "samples", 0);
    json_object_set_new(object, "exact", json_boolean(!figures->doubts));
    VECTOR_FOR_EACH (caller, &row->callers) {
        json_t *each = json_of_figures(profile, call_caller_label(profile, caller), caller->site,
                                       &caller->figures);
        json_object_set_new(each, "tail_call", json_boolean(caller->is_tail));
        json_array_append_new(callers, each);
    }
    json_object_set_new(object, "callers", callers);
    return object;
}

static json_t *json_of_problems(const struct profile *profile) {
    static const char *const kinds[STORE_CALL_REMARK_KIND_COUNT] = {
        "uncounted", "partial", "shared", "untimed", "no_match", "left_out", "inlining_unknown"};
    json_t *list = json_array();
    VECTOR_FOR_EACH (remark, &profile->calls.remarks)
        json_array_append_new(
            list, json_pack("{ss so so so}", "kind", kinds[remark->kind], "name",
                            json_from_text(remark->name), "module",
                            json_from_text(*remark->path ? file_base_name(remark->path) : NULL),
                            "reason", json_from_text(remark->reason)));
    return list;
}

json_t *calls_data_json(const struct call_table *table, const struct weights *weights,
                        size_t limit) {
    enum { MOST_REMARKS = 20 };
    json_t *object = json_pack("{si ss}", "schema", 1, "by", "call");
    json_t *rows = json_array(), *remarks = json_array();
    json_object_update_new(object, json_of_heading(weights));
    set_count(object, "calls", table->whole.calls);
    json_object_set_new(object, "exact", json_boolean(!table->whole.doubts));
    json_object_set_new(object, "cost",
                        json_pack("{sf so so}", "per_call_ns", (double)table->call_ps / 1000,
                                  "total_ns", json_from_count(table->cost_ns), "held_ns",
                                  json_from_count(table->held_ns)));
    CLEANUP(call_sentences_free) call_sentences sentences = call_table_remarks(table, MOST_REMARKS);
    VECTOR_FOR_EACH (sentence, &sentences)
        json_array_append_new(remarks, json_from_text(*sentence));
    json_object_set_new(object, "remarks", remarks);
    json_object_set_new(object, "problems", json_of_problems(table->selection->profile));
    set_count(object, "row_count", table->rows.count);
    for (size_t i = 0; i < MIN(limit, table->rows.count); i++)
        json_array_append_new(rows, json_of_row(&table->rows.items[i], weights));
    json_object_set_new(object, "rows", rows);
    return object;
}

void calls_data_write_json(const struct call_table *table, const struct weights *weights,
                           size_t limit, FILE *out) {
    json_t *object = calls_data_json(table, weights, limit);
    json_dumpf(object, out, JSON_ENSURE_ASCII | JSON_INDENT(1) | JSON_REAL_PRECISION(JSON_DIGITS));
    fputc('\n', out);
    json_decref(object);
}

void calls_data_write_place(struct label label, FILE *out) {
    csv_write_cell(label.name, out);
    fputc(',', out);
    csv_write_cell(label.file, out);
    csv_write_id(label.line, out);
    fputc(',', out);
    csv_write_cell(label.module, out);
    fputc(',', out);
}

static void write_figures(const struct call_figures *figures, unsigned doubts,
                          const struct weights *weights, FILE *out) {
    fprintf(out, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.4f,%.4f,", figures->calls,
            figures->total_ns, figures->self_ns, share_of(figures->total_ns, weights),
            share_of(figures->self_ns, weights));
    if (call_figures_are_timed(figures))
        fprintf(out, "%" PRIu64 ",%" PRIu64, call_figures_mean_ns(figures), figures->longest_ns);
    else fputc(',', out);
    fprintf(out, ",%" PRIu64 ",%s,\"time\",\"ns\"\n", figures->untimed, doubts ? "false" : "true");
}

void calls_data_write_csv(const struct call_table *table, const struct weights *weights,
                          size_t limit, bool by_caller, FILE *out) {
    const struct profile *profile = table->selection->profile;
    fprintf(out,
            "name,file,line,module,%s,calls,total,self,total_percent,self_percent,mean,max,untimed,"
            "exact,metric,unit\n",
            by_caller ? "caller,caller_file,caller_line,caller_module" : "symbol");
    for (size_t i = 0; i < MIN(limit, table->rows.count); i++) {
        const struct call_row *row = &table->rows.items[i];
        struct label label = grouping_label(profile, GROUP_FUNCTION, row->site);
        for (size_t n = 0; by_caller && n < row->callers.count; n++) {
            calls_data_write_place(label, out);
            calls_data_write_place(call_caller_label(profile, &row->callers.items[n]), out);
            write_figures(&row->callers.items[n].figures, row->figures.doubts, weights, out);
        }
        if (by_caller) continue;
        calls_data_write_place(label, out);
        csv_write_cell(label.symbol, out);
        fputc(',', out);
        write_figures(&row->figures, row->figures.doubts, weights, out);
    }
}
