/* The columns that the key=value directories of a path give, as in Hive. */
#pragma once

#include "common/base/arena.h"

typedef struct {
    sumac_text name, value; /* percent-decoded and padded; `value` may be TEXT_NULL */
} sumac_path_column;

typedef struct {
    sumac_path_column *items;
    size_t count;
} sumac_path_columns;

/* Returns the columns of the components of `path` that end with a slash. The first of two equal keys wins. */
sumac_path_columns path_columns_parse(sumac_text path, sumac_arena *arena);
/* Returns the column whose name matches `name` as a query's would, or NULL. */
const sumac_path_column *path_columns_find(sumac_path_columns columns, sumac_text name);
