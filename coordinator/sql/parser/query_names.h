/*
 * Lists the words of a query that may be column names. Schema inference uses them to recognize a header, so
 * they are found from tokens alone, before any column is known.
 */
#pragma once

#include "coordinator/sql/parser/query.h"

/* Both append to `names`. */
void query_names_from_sql(const char *sql, sumac_string_list *names, sumac_arena *arena);
void query_names_from_subcommand(const sumac_subcommand_options *options, sumac_string_list *names,
                                 sumac_arena *arena);
