#include "formats/advice_json.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "formats/json.h"

static json_t *json_of_advice(const struct advice *advice) {
    const struct spot *spot = &advice->spot;
    const struct gain *gain = &advice->gain;
    AUTO_FREE char *message = advice_message(advice), *gain_text = gain_describe(advice, "×");
    AUTO_FREE char *bound = gain_format_bound(gain, "×");
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"rule", json_string(advice->rule)},
        {"name", json_from_text(spot->name)},
        {"file", json_from_text(spot->file)},
        {"line", spot->line ? json_integer(spot->line) : json_null()},
        {"module", json_from_text(spot->module)},
        {"scope", json_string(advice->scope.name)},
        {"total", json_from_count(advice->total_ns)},
        {"total_percent", json_from_percent(percent_of(advice->total_ns, advice->whole_ns))},
        {"margin_percent", json_from_percent(advice->margin_percent)},
        {"line_percent", json_from_percent(percent_of(advice->line_ns, advice->whole_ns))},
        {"thread_percent", json_from_percent(gain->thread_percent)},
        {"max_speedup", json_real(gain->max_speedup)},
        {"speedup_limit", gain->speedup_limit ? json_real(gain->speedup_limit) : json_null()},
        {"threads", json_from_count(gain->thread_count)},
        {"idle", json_boolean(advice->is_idle)},
        {"message", json_from_text(message)},
        {"evidence", json_from_text(advice->evidence)},
        {"remedy", json_from_text(advice->remedy)},
        {"gain", json_from_text(gain_text)},
        {"bound", json_from_text(bound)},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(members); i++)
        json_object_set_new(object, members[i].name, members[i].value);
    return object;
}

json_t *advice_json_add(json_t *object, const struct advice_list *list) {
    json_t *pieces = json_array(), *caveats = json_array();
    VECTOR_FOR_EACH (advice, &list->pieces) json_array_append_new(pieces, json_of_advice(advice));
    VECTOR_FOR_EACH (caveat, &list->caveats)
        json_array_append_new(caveats, json_from_text(*caveat));
    json_object_set_new(object, "advice", pieces);
    json_object_set_new(object, "caveats", caveats);
    return pieces;
}
