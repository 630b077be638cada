/* The part of count/code.h that is the same for each CPU. */
#include "count/code.h"

void code_survey_clear(struct code_survey *survey) {
    survey->exits.count = survey->stack_reads.count = 0;
    survey->addresses.count = survey->tables.count = 0;
    survey->starts = survey->window = survey->link_reads = 0;
    survey->makes_system_call = survey->has_computed_jump = false;
}

void code_survey_free(struct code_survey *survey) {
    VECTOR_FREE(&survey->addresses);
    VECTOR_FREE(&survey->tables);
    VECTOR_FREE(&survey->exits);
    VECTOR_FREE(&survey->stack_reads);
}

void code_begin_detours(struct code_detours *detours, uint64_t runtime_entry) {
    buffer_append(&detours->bytes, &runtime_entry, sizeof runtime_entry);
}

void code_detours_free(struct code_detours *detours) {
    buffer_free(&detours->bytes);
    VECTOR_FREE(&detours->marks);
    id_map_free(&detours->redirected);
}
