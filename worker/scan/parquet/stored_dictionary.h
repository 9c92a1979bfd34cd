/* A dictionary that exceeds the memory budget. It stays in the page store, and each lookup reads its value.
 */
#pragma once

#include "common/base/arena.h"
#include "worker/scan/parquet/page_store.h"

/* A zeroed value is empty. */
typedef struct {
    size_t value_bytes;         /* 0 for byte arrays */
    sumac_stored_block values;  /* PLAIN-encoded */
    sumac_stored_block offsets; /* for byte arrays: the uint32_t offset of each value, and of the end */
} sumac_stored_dictionary;

/* Copies the `count` values of `page`. `page_block` is the block that holds `page`, or is unmapped. */
[[nodiscard]] bool stored_dictionary_load(sumac_stored_dictionary *dictionary, sumac_page_store *store,
                                          sumac_text page, const sumac_stored_block *page_block, size_t count,
                                          sumac_error *err);
/* Returns the values of `count` valid `codes` in the form of encoding.h, or NULL on error. */
[[nodiscard]] const void *stored_dictionary_read_values(const sumac_stored_dictionary *dictionary,
                                                        const sumac_page_store *store, const uint32_t *codes,
                                                        size_t count, sumac_arena *arena, sumac_error *err);
void stored_dictionary_free(sumac_stored_dictionary *dictionary, sumac_page_store *store);
