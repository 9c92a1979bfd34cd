/*
 * The results of an expression that reads one column, for each dictionary code of that column. The evaluator
 * computes a result at the first row that has its code, so entries that no selected row uses are never read.
 */
#pragma once

#include "common/expr/evaluator.h"
#include "common/value/dictionary.h"

/* A zeroed cache is empty. */
typedef struct {
    uint64_t dictionary_id;
    bool is_disabled; /* until the dictionary changes */
    bool *is_known;
    sumac_text *cells;
    int64_t *words;
    sumac_arena arena;
} sumac_code_cache;

/* Prepares `cache` for results of `type`. Returns false if it is not to be used for this dictionary. */
bool code_cache_begin(sumac_code_cache *cache, const sumac_dictionary_codes *codes, sumac_type type);
/* Stores in `indexes` the first occurrence of each code that has no result, and returns their count. */
size_t code_cache_find_unknown(sumac_code_cache *cache, const uint32_t *codes, size_t count,
                               uint16_t *indexes);
/* Copies in `results`, which has one value for each of the `indexes` from code_cache_find_unknown. */
void code_cache_store(sumac_code_cache *cache, const uint32_t *codes, const uint16_t *indexes, size_t count,
                      sumac_vector results);

/* Adds codes to `values`, the result of `expr` for `rows`, if `expr` reads only a column that has codes. */
void evaluator_attach_codes(sumac_evaluator *eval, sumac_expr expr, sumac_selection rows,
                            sumac_vector *values);
