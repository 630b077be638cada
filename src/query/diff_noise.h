/* Whether a difference is more than chance. docs/diff.md states the model. */
#pragma once

#include "query/diff_lines.h"
#include "query/tally.h"

/* What one side has of something, added up over its runs. */
struct diff_amount {
    struct tally tally;
    uint64_t self_ns;
    uint64_t idle_ns;        /* What the selection left out as idle. */
    double run_squares;      /* Each run's total, squared. */
    struct tally cpu_waits;  /* The part of `tally` that was spent waiting for a CPU. */
    double work_run_squares; /* Each run's total without that part, squared. */
    double split_variance;   /* Of that part, where the total is measured and the part sampled. */
};

/* Time that some row should have had. */
struct diff_gaps {
    uint64_t lineless_system_ns;
    uint64_t stackless_ns; /* Incomplete, unsampled, lost or hidden. */
};

struct diff_noise {
    struct diff_gaps gaps[DIFF_SIDES];
    struct tally wholes[DIFF_SIDES];
    struct tally cpu_waits[DIFF_SIDES]; /* Of the wholes. */
    uint32_t runs[DIFF_SIDES];          /* At least 1. */
    double variation;                   /* The relative standard deviation assumed between runs. */
    bool is_of_cpu_waits; /* They are what is being compared, and not a disturbance. */
    bool is_of_sums;      /* An imported side does not say how many samples it has. */
};

struct diff_verdict {
    double margin;    /* Half the 95% interval of the difference for one run. */
    double chance;    /* Of so large a difference, if nothing had changed. */
    bool is_testable; /* There is enough of it for even its disappearance to show. */
    bool is_significant;
    bool may_be_load; /* It is beyond chance either with its waits for a CPU or without them, but
                         not both. */
};

/* The verdict as if this were the only question. */
struct diff_verdict diff_judge(const struct diff_noise *noise, const struct diff_amount *amounts);
/* Revises `is_significant` for verdicts that are asked for together. Reorders the pointers. */
void diff_judge_together(struct diff_verdict **verdicts, size_t count);
