/* One compilation unit's map from addresses to lines. A zeroed table is empty.
 *
 * libdw sorts the rows of all sequences together. A linker leaves the sequences of the functions
 * that it discards at address 0, so the rows of a long one would mingle with those of real code
 * and give it their lines. Hence the line program is run here, and libdw reads only its files. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "symbols/range_index.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_sequence {
    size_t first_row, row_count;
};

struct line_table {
    VECTOR(struct line_row) rows;
    VECTOR(struct line_sequence) sequences;
    struct range_index by_address;
};

/* Runs the program at the start of `bytes`, leaving out sequences below `code_start`.
 * False if it is damaged. */
bool line_table_read(struct line_table *table, struct cursor bytes, uint64_t code_start);
/* The size of the header of the program at the start of `bytes`, which lists its files. 0 if it is
 * damaged. */
size_t line_table_header_size(struct cursor bytes);
/* The row that covers `address`, or NULL. */
const struct line_row *line_table_find(struct line_table *table, uint64_t address);
void line_table_free(struct line_table *table);
