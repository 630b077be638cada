/* Puts very many items in the order of their weights, much sooner than qsort would. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ranked {
    uint64_t weight;
    size_t item;
};

/* Heaviest first. Equals keep their order. */
void ranking_sort(struct ranked *ranking, size_t count);
