/* The rows of a table by line, function, file or module. Only table.c includes this. */
#pragma once

#include "query/table.h"

/* In no order, and with rows that have no time among them. */
void frame_rows_add(struct table *table);
