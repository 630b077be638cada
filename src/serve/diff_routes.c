/* api/diff and api/diff-flame. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "cli/text/diff_heading.h"
#include "formats/diff_data.h"
#include "query/diff_tree.h"
#include "serve/tree_query.h"

enum { USUAL_ROWS = 200, MOST_ROWS = 10000 };

static json_t *json_of_side_name(enum diff_side side) {
    return json_string(side == DIFF_BEFORE ? "before" : "after");
}

static struct error *refuse_ids(const struct options *options) {
    if (!options_value(options, "pick") && !options_value(options, "focus-function")) return NULL;
    return error_new("ids belong to one profile; select by name, with thread or focus");
}

static struct error *compare(struct request *request, enum grouping by, struct diff *diff) {
    TRY(request_need_both(request));
    TRY(refuse_ids(&request->options));
    long noise = DIFF_USUAL_NOISE_PERCENT;
    TRY(options_number(&request->options, "noise", 0, 100, &noise));
    const struct viewed *viewed[DIFF_SIDES];
    for (int side = 0; side < DIFF_SIDES; side++) {
        request->side = &request->viewer->sides[side];
        request->profile = request->side->profile;
        TRY(request_weigh(request, &viewed[side]));
    }
    const struct viewed *before = viewed[DIFF_BEFORE], *after = viewed[DIFF_AFTER];
    TRY(diff_check_comparable(&before->selection, &after->selection));
    const struct diff_options options = {by, (double)noise / 100,
                                         diff_is_narrowed(&after->selector)};
    *diff = diff_new(&before->weights, &after->weights, &options);
    return NULL;
}

static void print_caveats(const struct page *page, const void *diff) {
    diff_heading_print_caveats(page, diff);
}

static struct error *answer_diff(struct request *request) {
    int by = GROUP_LINE;
    size_t limit = USUAL_ROWS;
    TRY(options_choice(&request->options, "by", GROUPING_NAMES, &by));
    TRY(request_limit(request, MOST_ROWS, &limit));
    struct diff diff;
    TRY(compare(request, by, &diff));
    json_object_update_new(request->answer, diff_json_of_heading(&diff));
    json_t *rows = answer_add_list(request->answer, "rows");
    for (size_t i = 0; i < MIN(diff.rows.count, limit); i++) {
        const struct diff_row *row = &diff.rows.items[i];
        enum diff_side side = row->rows[DIFF_AFTER] ? DIFF_AFTER : DIFF_BEFORE;
        json_t *object = diff_json_of_row(&diff, row);
        answer_add_identity(object, &request->viewer->sides[side], by, row->rows[side]->subject);
        answer_set(object, "side", json_of_side_name(side));
        json_array_append_new(rows, object);
    }
    answer_set_count(request->answer, "row_count", diff.rows.count);
    size_t significant = 0;
    VECTOR_FOR_EACH (row, &diff.rows) significant += row->verdict.is_significant;
    answer_set_count(request->answer, "significant_count", significant);
    answer_set_caveats(request->answer, print_caveats, &diff);
    diff_free(&diff);
    return NULL;
}

static void add_node(struct request *request, struct tree_query *query,
                     const struct diff_node *node) {
    bool is_new;
    json_t *object = tree_query_add_node(query, node->key, node->depth, &is_new);
    answer_set_count(object, "before", node->totals[DIFF_BEFORE]);
    answer_set_count(object, "after", node->totals[DIFF_AFTER]);
    answer_set_count(object, "before_self", node->selves[DIFF_BEFORE]);
    answer_set_count(object, "after_self", node->selves[DIFF_AFTER]);
    answer_set(object, "significant", json_boolean(node->is_significant));
    answer_set(object, "more", json_boolean(node->has_more));
    if (!is_new) return;
    json_t *frame =
        answer_frame(&request->viewer->sides[node->side], GROUP_FUNCTION, node->subject);
    answer_set(frame, "side", json_of_side_name(node->side));
    tree_query_add_frame(query, node->key, frame);
}

static struct error *answer_diff_flame(struct request *request) {
    CLEANUP(tree_query_free) struct tree_query query = {.limit = TREE_QUERY_FLAME_NODES};
    TRY(tree_query_begin(&query, request));
    struct diff diff;
    TRY(compare(request, GROUP_FUNCTION, &diff));
    struct profile_metric metric = selection_metric(diff_weights(&diff, DIFF_AFTER)->selection);
    answer_set(request->answer, "metric", json_from_text(metric.name));
    answer_set(request->answer, "unit", json_from_text(metric.unit));
    answer_set(request->answer, "per_run", json_boolean(diff.is_per_run));
    for (int side = 0; side < DIFF_SIDES; side++)
        answer_set_count(request->answer, side == DIFF_BEFORE ? "before" : "after",
                         diff_value(&diff, side, diff_weights(&diff, side)->whole.total_ns));
    struct diff_tree tree = diff_tree_new(&diff, &query.options, query.limit);
    VECTOR_FOR_EACH (node, &tree.nodes) add_node(request, &query, node);
    diff_tree_free(&tree);
    diff_free(&diff);
    return NULL;
}

const struct route diff_route = {"diff", answer_diff, "by|noise|limit", .selects = true};
const struct route diff_flame_route = {"diff-flame", answer_diff_flame, "noise|" TREE_QUERY_NAMES,
                                       .selects = true};
