#include "base/ranking.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void sort_by_digit(const struct ranked *from, struct ranked *to, size_t count, int shift) {
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++) places[from[i].weight >> shift & (DIGITS - 1)]++;
    for (size_t digit = DIGITS, next = 0; digit-- > 0;) {
        next += places[digit];
        places[digit] = next - places[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[places[from[i].weight >> shift & (DIGITS - 1)]++] = from[i];
}

void ranking_sort(struct ranked *ranking, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= ranking[i].weight ^ ranking[0].weight;
    AUTO_FREE struct ranked *spare = memory_resize(NULL, count, sizeof *spare);
    struct ranked *from = ranking, *to = spare;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!(differing >> shift & (DIGITS - 1))) continue;
        sort_by_digit(from, to, count, shift);
        from = to;
        to = from == spare ? ranking : spare;
    }
    if (from != ranking) memcpy(ranking, from, count * sizeof *ranking);
}
