#include "cli/text/figures.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "store/fractions.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(struct figure *figure, const char *format,
                                                         ...) {
    size_t used = strlen(figure->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure->text + used, sizeof figure->text - used, format, arguments);
    va_end(arguments);
}

/* Each of the four units is a thousand of the one before. */
static struct figure scaled(uint64_t amount, const char *const units[4]) {
    double value = (double)amount;
    size_t unit = 0;
    for (; unit < 3 && value >= 999.5; unit++) value /= 1000;
    int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;
    struct figure figure = {""};
    append(&figure, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

struct figure figure_time(uint64_t time_ns) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return time_ns ? scaled(time_ns, units) : (struct figure){"0 s"};
}

struct figure figure_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB"};
    return scaled(bytes, units);
}

struct figure figure_count(uint64_t count) {
    uint64_t scale = 1;
    while (count / scale >= 1000) scale *= 1000;
    struct figure figure = {""};
    append(&figure, "%" PRIu64, count / scale);
    for (scale /= 1000; scale; scale /= 1000) append(&figure, ",%03" PRIu64, count / scale % 1000);
    return figure;
}

struct figure figure_of(uint64_t count, const char *one, const char *many) {
    struct figure figure = figure_count(count);
    append(&figure, " %s", count == 1 ? one : many);
    return figure;
}

struct figure figure_weight(const struct selection *selection, uint64_t weight) {
    const char *unit = selection_metric(selection).unit;
    if (!strcmp(unit, "ns")) return figure_time(weight);
    if (fraction_places(unit)) {
        struct figure figure = figure_count(weight / fraction_parts(unit));
        append(&figure, ".%0*ju", fraction_places(unit),
               (uintmax_t)(weight % fraction_parts(unit)));
        return figure;
    }
    return strcmp(unit, "bytes") ? figure_count(weight) : figure_bytes(weight);
}

const char *figure_weight_title(const struct selection *selection) {
    const char *unit = selection_metric(selection).unit;
    if (!strcmp(unit, "ns")) return "Time";
    return strcmp(unit, "bytes") ? "Events" : "Size";
}

struct figure figure_share(uint64_t part, uint64_t whole) {
    double percent = percent_of(part, whole);
    if (part && part >= whole) return (struct figure){"100%"};
    if (part && percent < 0.05) return (struct figure){"<0.1%"};
    struct figure figure = {""};
    append(&figure, "%.1f%%", fmin(percent, 99.9));
    return figure;
}

struct figure figure_waits(const struct tally *tally, size_t most) {
    struct figure figure = {""};
    struct tally left = *tally;
    /* On a loaded machine every running row waits a little for a CPU, which says nothing of it. */
    if (left.activity_ns[ACTIVITY_RUNNABLE] < tally->total_ns / 2)
        left.activity_ns[ACTIVITY_RUNNABLE] = 0;
    for (size_t shown = 0; shown < most; shown++) {
        int heaviest = ACTIVITY_RUNNABLE;
        for (int activity = ACTIVITY_BLOCKED; activity < ACTIVITY_COUNT; activity++)
            if (left.activity_ns[activity] > left.activity_ns[heaviest]) heaviest = activity;
        double percent = percent_of(left.activity_ns[heaviest], tally->total_ns);
        if (percent < 5) break;
        append(&figure, "%s%s", shown ? ", " : "",
               heaviest == ACTIVITY_RUNNABLE ? "CPU" : activity_name(heaviest));
        if (percent < 95) append(&figure, " %.0f%%", percent);
        left.activity_ns[heaviest] = 0;
    }
    return figure;
}

uint64_t shade_time_ns(const struct tally *tally, enum shade shade) {
    static const enum activity activities[] = {ACTIVITY_USER, ACTIVITY_SYSTEM, ACTIVITY_RUNNABLE,
                                               ACTIVITY_UNKNOWN};
    return tally->activity_ns[activities[shade]] +
           (shade == SHADE_WAITING ? tally_blocked_ns(tally) : 0);
}

enum style shade_style(enum shade shade) {
    static const enum style styles[] = {STYLE_RUNNING, STYLE_SYSTEM, STYLE_WAITING, STYLE_FAINT};
    return styles[shade];
}

const char *shade_glyph(const struct page *page, enum shade shade) {
    static const char *const unicode[] = {"█", "▓", "░", "?"}, *const ascii[] = {"#", "=", "-",
                                                                                 "?"};
    return page_glyph(page, unicode[shade], ascii[shade]);
}

/* Each column goes to the shade that is owed most. Rounding the edges instead would give a whole
 * column to a sliver of time that happens to lie across its middle. */
static void share_columns(const struct tally *tally, size_t length, size_t columns[SHADE_COUNT]) {
    double owed[SHADE_COUNT];
    for (int shade = 0; shade < SHADE_COUNT; shade++)
        owed[shade] =
            percent_of(shade_time_ns(tally, shade), tally->total_ns) / 100 * (double)length;
    while (length--) {
        int most = 0;
        for (int shade = 1; shade < SHADE_COUNT; shade++)
            if (owed[shade] > owed[most]) most = shade;
        owed[most]--;
        columns[most]++;
    }
}

size_t bar_append(const struct page *page, struct buffer *line, const struct tally *tally,
                  uint64_t full_ns, size_t width) {
    double exact = percent_of(MIN(tally->total_ns, full_ns), full_ns) / 100 * (double)width;
    size_t length = (size_t)lround(exact), drawn = 0;
    if (!length) {
        page_append(page, line, STYLE_FAINT, page_glyph(page, "▏", "."));
        return 1;
    }
    /* Real samples with no state are from a format that has none. Lost time has no samples. */
    if (tally->samples && tally->activity_ns[ACTIVITY_UNKNOWN] == tally->total_ns) {
        for (; drawn < length; drawn++)
            page_append(page, line, STYLE_PLAIN, shade_glyph(page, SHADE_RUNNING));
        return drawn;
    }
    size_t columns[SHADE_COUNT] = {0};
    share_columns(tally, length, columns);
    for (int shade = 0; shade < SHADE_COUNT; shade++) {
        CLEANUP(buffer_free) struct buffer run = {0};
        for (size_t end = drawn + columns[shade]; drawn < end; drawn++)
            buffer_printf(&run, "%s", shade_glyph(page, shade));
        page_append(page, line, shade_style(shade), buffer_string(&run));
    }
    return drawn;
}
