#include "formats/call_diff_data.h"

#include "formats/calls_data.h"
#include "formats/csv.h"
#include "formats/json.h"

#include <inttypes.h>

static json_t *json_of_row(const struct call_diff_row *row) {
    json_t *object = json_of_label(&row->label);
    // clang-format off
    json_object_update_new(object, json_pack(
        "{so so so so sb sb}",
        "before", json_from_count(row->totals_ns[DIFF_BEFORE]),
        "after", json_from_count(row->totals_ns[DIFF_AFTER]),
        "before_calls", json_from_count(row->calls[DIFF_BEFORE]),
        "after_calls", json_from_count(row->calls[DIFF_AFTER]),
        "exact", row->is_exact,
        "significant", call_diff_is_significant(row)));
    // clang-format on
    return object;
}

void call_diff_write_json(const struct call_diff *diff, size_t limit, FILE *out) {
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(diff->rows.count, limit); i++)
        json_array_append_new(rows, json_of_row(&diff->rows.items[i]));
    json_auto_t *object =
        json_pack("{si ss ss ss sb so}", "schema", 1, "by", "call", "metric", "time", "unit", "ns",
                  "per_run", diff->is_per_run, "rows", rows);
    json_dumpf(object, out, JSON_ENSURE_ASCII | JSON_INDENT(1));
    fputc('\n', out);
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

void call_diff_write_csv(const struct call_diff *diff, size_t limit, FILE *out) {
    fputs("name,file,line,module,symbol,before,after,before_calls,after_calls,exact,significant,"
          "per_run,metric,unit\n",
          out);
    for (size_t i = 0; i < MIN(diff->rows.count, limit); i++) {
        const struct call_diff_row *row = &diff->rows.items[i];
        calls_data_write_place(row->label, out);
        csv_write_cell(row->label.symbol, out);
        fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s,%s,%s,\"time\",\"ns\"\n",
                row->totals_ns[DIFF_BEFORE], row->totals_ns[DIFF_AFTER], row->calls[DIFF_BEFORE],
                row->calls[DIFF_AFTER], truth(row->is_exact), truth(call_diff_is_significant(row)),
                truth(diff->is_per_run));
    }
}
