/*
 * Reads a column chunk as vectors. An entry is a value or a NULL. Unless the leaf is repeated, each row has
 * one entry.
 */
#pragma once

#include "common/value/dictionary.h"
#include "worker/scan/parquet/convert.h"
#include "worker/scan/parquet/encoding.h"
#include "worker/scan/parquet/page.h"
#include "worker/scan/parquet/stored_dictionary.h"

/* A zeroed reader is ready once `conversion` is set. Its buffers are reused from one chunk to the next. */
typedef struct {
    sumac_conversion conversion;
    sumac_page_reader pages;
    uint64_t unread_count;  /* entries of the chunk that were neither read nor skipped */
    uint64_t skipped_count; /* entries to pass over before the next read */
    size_t page_remaining;

    sumac_rle_decoder repetitions, definitions;
    const sumac_value_encoding *encoding; /* NULL in a dictionary-encoded page */
    sumac_value_decoder values;

    sumac_vector dictionary; /* `dictionary_size` values, then a NULL */
    uint32_t dictionary_size;
    uint64_t dictionary_id; /* 0 if the chunk has no dictionary */
    sumac_buffer dictionary_page;
    sumac_arena dictionary_arena;
    sumac_stored_dictionary stored_dictionary; /* if it is loaded, it replaces `dictionary` */
} sumac_column_reader;

/* The levels of up to BATCH_ROWS entries. */
typedef struct {
    uint32_t repetitions[BATCH_ROWS], definitions[BATCH_ROWS];
} sumac_levels;

/* The arguments are those of page_reader_open. */
void column_reader_open(sumac_column_reader *reader, sumac_source *source, const sumac_column_chunk *chunk,
                        const char *prefetched);
/*
 * Reads `count` entries, from 1 to BATCH_ROWS, into `out`. It is valid until the next read or until `arena`
 * is reset. `levels` is required for a repeated leaf, and is otherwise NULL.
 */
[[nodiscard]] bool column_reader_read(sumac_column_reader *reader, size_t count, sumac_levels *levels,
                                      sumac_vector *out, sumac_arena *arena, sumac_error *err);
/*
 * Like column_reader_read, for a leaf that is not repeated, but `out` has only the `selected` rows. There are
 * 1 to BATCH_ROWS of those, and `count` may be larger.
 */
[[nodiscard]] bool column_reader_read_selected(sumac_column_reader *reader, size_t count,
                                               sumac_selection selected, sumac_vector *out,
                                               sumac_arena *arena, sumac_error *err);
/* Discards the skipped entries, and stops in a page that has an entry to read. */
[[nodiscard]] bool column_reader_seek(sumac_column_reader *reader, sumac_error *err);

/* Returns true if the current page holds codes of `reader->dictionary`. */
static inline bool column_reader_has_codes(const sumac_column_reader *reader)
{
    return !reader->encoding && !reader->stored_dictionary.values.data;
}

/*
 * Consumes up to BATCH_ROWS rows of such a page, and returns their codes, or NULL if the page is malformed.
 * It changes no buffer, so a copy of a reader can look ahead.
 */
[[nodiscard]] const uint32_t *column_reader_read_codes(sumac_column_reader *reader, size_t count,
                                                       sumac_arena *arena);
/* Passes over `count` rows of a leaf that is not repeated. Pages of only such rows are never decompressed. */
void column_reader_skip(sumac_column_reader *reader, size_t count);
void column_reader_free(sumac_column_reader *reader);
