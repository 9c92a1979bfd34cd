/*
 * The indexing stage of the CSV kernel: builds masks of the separators outside quotes, then converts the
 * masks to offsets. Two short loops are faster than one fused loop. Include it after the SIMD primitives.
 */
#pragma once

#include "worker/scan/csv/scanner.h"
#include "worker/scan/simd/flatten.h"

typedef struct {
    const char *bytes;
    uint16_t *field_starts; /* offset of each field, plus an end sentinel */
    size_t field_count, record_count;
    size_t len;                   /* bytes in the indexed blocks */
    size_t line_end_count;        /* in the indexed blocks; set only if `has_quotes` */
    bool has_quotes, has_returns; /* the predictions that the index was built with */
    bool has_unexpected_bytes;    /* the run may contain a quote or CR that was not predicted */
    bool is_ascii;
    uint64_t quotes;         /* nonzero if the run has a quote */
    uint64_t doubled_quotes; /* nonzero if the run has a doubled quote */
    bool is_truncated;       /* indexing stopped at a quote that needs the scalar parser */
} run_index;

/* The bitwise OR of all blocks indexed so far. */
typedef struct {
    simd_block bytes, unexpected;
} byte_accumulator;

/* The state of the previous block's last byte, as masks. */
typedef struct {
    uint64_t inside; /* all ones inside quotes, else 0 */
    uint64_t separator, closing_quote;
} quote_carry;

/*
 * Returns the mask of bytes inside quotes. If text follows a closing quote, clears `*valid_mask` from that
 * text onward.
 */
ALWAYS_INLINE uint64_t find_quoted_bytes(run_index *index, quote_carry *carry, const char *bytes,
                                         uint64_t quotes, uint64_t separators, uint64_t *valid_mask)
{
    uint64_t field_starts = separators << 1 | carry->separator;
    uint64_t inside, closing, after_closing;
    for (;;) {
        inside = bits_compute_prefix_xor(quotes) ^ carry->inside;
        closing = quotes & ~inside;
        after_closing = closing << 1 | carry->closing_quote;
        uint64_t stray_quotes = quotes & inside & ~(field_starts | after_closing);
        if (LIKELY(!stray_quotes))
            break;
        quotes ^= stray_quotes & -stray_quotes; /* a literal quote, which inverts all later ones */
    }
    uint64_t invalid = after_closing & ~(separators | quotes) & *valid_mask;
    if (index->has_returns)
        invalid &= ~(simd_match_byte(simd_load(bytes), '\r') & simd_match_byte(simd_load(bytes + 1), '\n'));
    if (UNLIKELY(invalid)) {
        *valid_mask = bits_mask_below(bits_find_first(invalid));
        index->is_truncated = true;
    }
    index->quotes |= quotes;
    index->doubled_quotes |= after_closing & quotes;
    *carry = (quote_carry){(uint64_t)((int64_t)inside >> 63), separators >> 63, closing >> 63};
    return inside;
}

ALWAYS_INLINE uint64_t compute_separator_mask(run_index *index, quote_carry *carry,
                                              byte_accumulator *accumulator, sumac_csv_dialect dialect,
                                              const char *bytes, uint64_t valid_mask)
{
    simd_block block = simd_load(bytes);
    accumulator->bytes = simd_or(accumulator->bytes, block);
    if (!index->has_quotes)
        accumulator->unexpected = simd_or(accumulator->unexpected, simd_flag_equal(block, '"'));
    if (!index->has_returns)
        accumulator->unexpected = simd_or(accumulator->unexpected, simd_flag_equal(block, '\r'));
    uint64_t line_ends = simd_match_byte(block, dialect.line_end);
    uint64_t separators = simd_match_either(block, dialect.delimiter, dialect.line_end);
    if (index->has_quotes) {
        uint64_t inside =
            find_quoted_bytes(index, carry, bytes, simd_match_byte(block, '"'), separators, &valid_mask);
        index->line_end_count += bits_count(line_ends);
        valid_mask &= ~inside;
    }
    index->record_count += bits_count(line_ends & valid_mask);
    return separators & valid_mask;
}

static NEVER_INLINE size_t list_fields(const sumac_csv_scanner *scanner, size_t block_count)
{
    constexpr int LARGE_TABLE_MIN_RUNS = 256;
    return bits_flatten_all(scanner->field_starts + 1, 1, scanner->masks, block_count,
                            scanner->run_count > LARGE_TABLE_MIN_RUNS);
}

/* Indexes the fields of `run`. Stops early after `max_records` records. */
ALWAYS_INLINE run_index build_run_index(const sumac_csv_scanner *scanner, sumac_text run, size_t max_records,
                                        bool has_quotes, bool has_returns)
{
    const sumac_csv_dialect dialect = scanner->dialect;
    run_index index = {.bytes = run.data,
                       .field_starts = scanner->field_starts,
                       .has_quotes = has_quotes,
                       .has_returns = has_returns};
    quote_carry carry = {.separator = 1};
    byte_accumulator accumulator = {};
    uint64_t *mask = scanner->masks;
    const char *cursor = run.data, *tail = cursor + run.len / SIMD_BYTES * SIMD_BYTES;
    for (; cursor < tail; cursor += SIMD_BYTES) {
        *mask++ = compute_separator_mask(&index, &carry, &accumulator, dialect, cursor, UINT64_MAX);
        if (index.record_count >= max_records || index.is_truncated)
            break;
    }
    if (cursor == tail && run.len % SIMD_BYTES)
        *mask++ = compute_separator_mask(&index, &carry, &accumulator, dialect, cursor,
                                         bits_mask_below(run.len % SIMD_BYTES));
    size_t block_count = (size_t)(mask - scanner->masks);
    index.len = block_count * SIMD_BYTES;
    index.is_ascii = !simd_match_non_ascii(accumulator.bytes);
    index.has_unexpected_bytes = simd_match_non_ascii(accumulator.unexpected);
    index.field_starts[0] = 0;
    index.field_count = list_fields(scanner, block_count);
    return index;
}

static NEVER_INLINE run_index build_specialized_index(const sumac_csv_scanner *scanner, sumac_text run,
                                                      size_t max_records)
{
    if (scanner->quoted_runs_remaining)
        return scanner->has_returns ? build_run_index(scanner, run, max_records, true, true)
                                    : build_run_index(scanner, run, max_records, true, false);
    return scanner->has_returns ? build_run_index(scanner, run, max_records, false, true)
                                : build_run_index(scanner, run, max_records, false, false);
}

constexpr int QUOTE_MODE_RUNS = 8;

/* Indexes `run`. Quote and CR handling is slower, so it is enabled only after a run contains them. */
static run_index build_adaptive_index(sumac_csv_scanner *scanner, sumac_text run, size_t max_records)
{
    run_index index = build_specialized_index(scanner, run, max_records);
    if (index.has_quotes)
        scanner->quoted_runs_remaining = index.quotes ? QUOTE_MODE_RUNS : scanner->quoted_runs_remaining - 1;
    if (LIKELY(!index.has_unexpected_bytes))
        return index;
    bool has_quotes = scanner->dialect.has_quotes && memchr(run.data, '"', run.len);
    scanner->has_returns |= scanner->dialect.line_end != '\r' && memchr(run.data, '\r', run.len);
    scanner->quoted_runs_remaining = has_quotes ? QUOTE_MODE_RUNS : 0;
    bool is_prediction_correct = has_quotes == index.has_quotes && scanner->has_returns == index.has_returns;
    return is_prediction_correct ? index : build_specialized_index(scanner, run, max_records);
}

static inline char get_field_terminator(const run_index *index, size_t field_index)
{
    return index->bytes[index->field_starts[field_index + 1] - 1];
}

/* Truncates `index` to complete records, and to at most `max_records` of them. */
static void trim_index(run_index *index, char line_end, size_t max_records)
{
    if (!index->record_count)
        index->field_count = 0;
    for (; index->field_count; index->field_count--) {
        if (get_field_terminator(index, index->field_count - 1) != line_end)
            continue;
        if (index->record_count <= max_records)
            break;
        index->record_count--;
    }
}
