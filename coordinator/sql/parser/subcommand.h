/* Parses the subcommand options that require the column names. A block built from SQL is left unchanged. */
#pragma once

#include "coordinator/sql/parser/relation.h"

/* Parses the option lists of `block->subcommand` into `block`, which must be a copy. */
void subcommand_parse_lists(sumac_query *block, const sumac_relation *columns, sumac_arena *arena,
                            sumac_error *err);
/* Returns the sort terms of `block`, which may refer to `columns` or `outputs`. */
[[nodiscard]] sumac_ast_list subcommand_parse_order(const sumac_query *block, const sumac_relation *columns,
                                                    const sumac_relation *outputs, sumac_arena *arena,
                                                    sumac_error *err);
