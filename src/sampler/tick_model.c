#include "sampler/tick_model.h"

#include "base/memory.h"

/* Bounds how much system time a run of early ticks can hide later. */
enum { MAX_CARRIED_PERIODS = 32 };

bool tick_model_take_missing(struct tick_model *model, uint64_t period_ns, uint64_t slack_ns,
                             uint64_t *late_ns) {
    int64_t period = (int64_t)period_ns;
    if (model->carry_ns >= period) {
        model->carry_ns -= period;
        *late_ns = (uint64_t)model->elapsed_ns;
        return true;
    }
    while (model->elapsed_ns > period + (int64_t)slack_ns) {
        model->elapsed_ns -= period;
        *late_ns = (uint64_t)model->elapsed_ns;
        if (model->carry_ns > -period) return true;
        model->carry_ns += period;
    }
    return false;
}

uint64_t tick_model_skip_overdue(struct tick_model *model, uint64_t period_ns) {
    int64_t period = (int64_t)period_ns, late_ns = model->elapsed_ns - period;
    if (late_ns <= 0) return 0;
    /* The timer keeps its beat, so the next tick is early by this much. */
    model->carry_ns += late_ns % period;
    model->elapsed_ns = period;
    return (uint64_t)late_ns;
}

void tick_model_observe(struct tick_model *model, uint64_t period_ns) {
    int64_t period = (int64_t)period_ns;
    model->carry_ns =
        MAX(model->carry_ns + model->elapsed_ns - period, -MAX_CARRIED_PERIODS * period);
    model->elapsed_ns = 0;
}
