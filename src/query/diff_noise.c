#include "query/diff_noise.h"

#include "base/memory.h"

#include <math.h>

#define FALSE_SHARE 0.05
#define NORMAL_95 1.96
/* Of the whole: start-up, a cold cache or one late wake-up can move this much to any row. */
#define STRAY_SHARE 0.001
/* The assumed variation counts as so many runs beside the real ones. */
#define ASSUMED_RUNS 2.0

static double square(double value) {
    return value * value;
}

static double per_run(const struct diff_noise *noise, enum diff_side side, uint64_t total) {
    return (double)total / noise->runs[side];
}

static double typical_weight(const struct tally *whole) {
    return whole->estimated_ns ? whole->squares / (double)whole->estimated_ns : 0;
}

/* Of one run. A row that got few samples by chance does not have a small error for that, so it is
 * taken to be at least that of `expected`, the mean of both sides. */
static double sampling_variance(const struct diff_noise *noise, enum diff_side side,
                                const struct tally *tally, double expected) {
    const struct tally *whole = &noise->wholes[side];
    double rest = 1 - percent_of(tally->estimated_ns, whole->estimated_ns) / 100;
    /* No sample weighs less than one unit, so this is the least that chance can do. */
    if (noise->is_of_sums && !whole->estimated_ns) return per_run(noise, side, tally->total_ns);
    return rest * fmax(tally->squares / noise->runs[side], expected * typical_weight(whole));
}

/* Sleeps vary half as much as computing does, and waits for disks, peers and locks twice as much.
 */
static double assumed_variance(const struct diff_noise *noise, enum diff_side side,
                               const struct tally *tally) {
    uint64_t blocked = tally_blocked_ns(tally), asleep = tally->activity_ns[ACTIVITY_BLOCKED];
    double parts = square(per_run(noise, side, tally->total_ns - blocked)) +
                   square(per_run(noise, side, asleep) / 2) +
                   square(per_run(noise, side, blocked - asleep) * 2);
    double variance = square(noise->variation) * parts +
                      square(STRAY_SHARE * per_run(noise, side, noise->wholes[side].total_ns));
    /* Interrupts, and time that a hypervisor takes, show as system time with no line. */
    uint64_t lineless =
        MIN(tally->activity_ns[ACTIVITY_SYSTEM], noise->gaps[side].lineless_system_ns);
    double running = per_run(noise, side, noise->wholes[side].activity_ns[ACTIVITY_USER]);
    variance += square(fmin(per_run(noise, side, lineless), noise->variation / 2 * running));
    if (noise->is_of_cpu_waits) variance += square(per_run(noise, side, tally->total_ns) / 2);
    return variance;
}

struct spread {
    double variance; /* Of the side's mean. */
    double doubt;    /* Its term in the Welch-Satterthwaite degrees of freedom. */
    double relative; /* The measured variance of one run, over the mean squared. */
};

static struct spread spread_of(const struct diff_noise *noise, enum diff_side side,
                               const struct diff_amount *amount, double expected) {
    double runs = noise->runs[side], mean = per_run(noise, side, amount->tally.total_ns);
    double sampling = sampling_variance(noise, side, &amount->tally, expected);
    double assumed = sampling + assumed_variance(noise, side, &amount->tally);
    /* How much of a partly idle wait counts depends on what the other threads were doing. */
    assumed +=
        square(per_run(noise, side, MIN(tally_blocked_ns(&amount->tally), amount->idle_ns)) / 4);
    if (runs < 2) return (struct spread){assumed};
    double scatter = fmax(amount->run_squares - runs * square(mean), 0);
    double weight = ASSUMED_RUNS + runs - 1;
    double of_run = fmax((ASSUMED_RUNS * assumed + scatter) / weight, sampling);
    /* Runs that follow each other share the state of the machine, which repeating cannot show. */
    double drift = square(noise->variation / 3 * mean);
    return (struct spread){of_run / runs + drift, square(scatter / weight / runs) / (runs - 1),
                           mean ? scatter / weight / square(mean) : 0};
}

/* Two-sided. Student's t is brought to the normal scale by Wallace's approximation. */
static double chance_of(double difference, double variance, double doubt) {
    if (!difference) return 1;
    if (!variance) return 0;
    double score = fabs(difference) / sqrt(variance);
    if (doubt > 0) {
        double freedom = square(variance) / doubt;
        score =
            sqrt(freedom * log1p(square(score) / freedom)) * (8 * freedom + 1) / (8 * freedom + 3);
    }
    return erfc(score / M_SQRT2);
}

#define CHANGE(noise, pair, member)                                                                \
    (per_run(noise, DIFF_AFTER, (pair)[DIFF_AFTER].member) -                                       \
     per_run(noise, DIFF_BEFORE, (pair)[DIFF_BEFORE].member))

/* How much of one change another makes up for. */
static double offset_by(double change, double other) {
    return change * other < 0 ? fmin(fabs(change), fabs(other)) : 0;
}

/* The part of a change that may be the same time, booked differently: a wait that the idle rule
 * judged otherwise, or time whose line or whole stack is known on one side only. */
static double rebooked(const struct diff_noise *noise, const struct diff_amount amounts[DIFF_SIDES],
                       double change) {
    double blocked = per_run(noise, DIFF_AFTER, tally_blocked_ns(&amounts[DIFF_AFTER].tally)) -
                     per_run(noise, DIFF_BEFORE, tally_blocked_ns(&amounts[DIFF_BEFORE].tally));
    double lineless = CHANGE(noise, noise->gaps, lineless_system_ns);
    double placed = CHANGE(noise, noise->wholes, activity_ns[ACTIVITY_SYSTEM]) - lineless;
    double system = CHANGE(noise, amounts, tally.activity_ns[ACTIVITY_SYSTEM]);
    return fmin(offset_by(blocked, CHANGE(noise, amounts, idle_ns)), offset_by(change, -blocked)) +
           fmin(offset_by(lineless, placed), offset_by(change, -system)) +
           offset_by(change, CHANGE(noise, noise->gaps, stackless_ns));
}

/* One way to measure the change of a row. */
struct estimate {
    double change;
    double firm; /* How large it is at least, however the time was booked. */
    double variance, doubt;
};

static struct estimate estimate_of(const struct diff_noise *noise,
                                   const struct diff_amount amounts[DIFF_SIDES]) {
    struct estimate estimate = {.change = CHANGE(noise, amounts, tally.total_ns)};
    estimate.firm = fmax(fabs(estimate.change) - rebooked(noise, amounts, estimate.change), 0);
    double expected = 0;
    struct spread spreads[DIFF_SIDES];
    for (int side = 0; side < DIFF_SIDES; side++)
        expected += per_run(noise, side, amounts[side].tally.estimated_ns) / DIFF_SIDES;
    for (int side = 0; side < DIFF_SIDES; side++)
        spreads[side] = spread_of(noise, side, &amounts[side], expected);
    for (int side = 0; side < DIFF_SIDES; side++) {
        /* A single run varies as the other side's many are seen to. */
        double borrowed = spreads[diff_other(side)].relative *
                          square(per_run(noise, side, amounts[side].tally.total_ns));
        estimate.variance += fmax(spreads[side].variance, noise->runs[side] < 2 ? borrowed : 0);
        estimate.doubt += spreads[side].doubt;
    }
    return estimate;
}

static double waiting_share(const struct diff_amount *amount) {
    return percent_of(amount->cpu_waits.total_ns, amount->tally.total_ns) / 100;
}

/* The same without the waits for a CPU, and so without their noise. */
static struct estimate estimate_of_work(const struct diff_noise *noise,
                                        const struct diff_amount amounts[DIFF_SIDES]) {
    struct diff_noise calm = *noise;
    struct diff_amount work[DIFF_SIDES];
    double mean = 0;
    for (int side = 0; side < DIFF_SIDES; side++) {
        work[side] = amounts[side];
        work[side].run_squares = amounts[side].work_run_squares;
        tally_subtract(&work[side].tally, &amounts[side].cpu_waits);
        tally_subtract(&calm.wholes[side], &noise->cpu_waits[side]);
        mean += per_run(noise, side, work[side].tally.total_ns) / DIFF_SIDES;
    }
    struct estimate estimate = estimate_of(&calm, work);
    for (int side = 0; side < DIFF_SIDES; side++)
        estimate.variance += amounts[side].split_variance / square(noise->runs[side]);
    /* Load also slows what does run, through shared cores and caches. It never speeds it up. */
    double load = waiting_share(&amounts[DIFF_AFTER]) - waiting_share(&amounts[DIFF_BEFORE]);
    if (load * estimate.change > 0) estimate.variance += square(load * mean / 4);
    return estimate;
}

static double chance_of_estimate(const struct estimate *estimate) {
    return chance_of(estimate->firm, estimate->variance, estimate->doubt);
}

/* A busy machine adds waits for a CPU to fixed work, and puts them in place of work that runs until
 * a deadline. Totals cannot say which kind a row is, so it has changed only if it has under both
 * readings. That is an intersection-union test, whose chance is the larger of the two. */
struct diff_verdict diff_judge(const struct diff_noise *noise, const struct diff_amount *amounts) {
    struct estimate all = estimate_of(noise, amounts), work = estimate_of_work(noise, amounts);
    double with_waits = chance_of_estimate(&all), without = chance_of_estimate(&work);
    double chance = all.change * work.change > 0 ? fmax(with_waits, without) : 1;
    /* The margin reaches from the change to the end of either interval that is nearer to none. */
    double work_firm = all.change * work.change > 0 ? work.firm : 0;
    double least = fmin(all.firm - NORMAL_95 * sqrt(all.variance),
                        work_firm - NORMAL_95 * sqrt(work.variance));
    double sum = per_run(noise, DIFF_BEFORE, amounts[DIFF_BEFORE].tally.total_ns) +
                 per_run(noise, DIFF_AFTER, amounts[DIFF_AFTER].tally.total_ns);
    return (struct diff_verdict){
        .margin = fabs(all.change) - least,
        .chance = chance,
        .is_testable = sum > 3 * sqrt(all.variance),
        .is_significant = chance < FALSE_SHARE,
        .may_be_load = chance >= FALSE_SHARE && fmin(with_waits, without) < FALSE_SHARE,
    };
}

static int compare_chances(const void *first, const void *second) {
    const struct diff_verdict *a = *(struct diff_verdict *const *)first;
    const struct diff_verdict *b = *(struct diff_verdict *const *)second;
    return (a->chance > b->chance) - (a->chance < b->chance);
}

/* Benjamini and Hochberg's procedure. */
void diff_judge_together(struct diff_verdict **verdicts, size_t count) {
    size_t tested = 0, passed = 0;
    for (size_t i = 0; i < count; i++) {
        verdicts[i]->is_significant = false;
        if (verdicts[i]->is_testable) verdicts[tested++] = verdicts[i];
    }
    qsort(verdicts, tested, sizeof(struct diff_verdict *), compare_chances);
    for (size_t rank = 1; rank <= tested; rank++)
        if (verdicts[rank - 1]->chance <= FALSE_SHARE * (double)rank / (double)tested)
            passed = rank;
    for (size_t i = 0; i < passed; i++) verdicts[i]->is_significant = true;
}
