#include "common/plan/scan_stats.h"

#include <stdio.h>

constexpr int COLUMN_IS_PRESENT = 1 << 0;
constexpr int COLUMN_HAS_TEXT = 1 << 1;

void scan_stats_reset(sumac_scan_stats *stats, const sumac_plan *plan)
{
    arena_reset(&stats->arena);
    *stats = (sumac_scan_stats){.arena = stats->arena, .times = TIME_STATS_EMPTY};
    stats->columns = ARENA_ARRAY(&stats->arena, sumac_column_stats, plan->column_count);
    stats->unmatched_counts = ARENA_ARRAY(&stats->arena, uint64_t, plan->operator_count);
}

static void pack_location(sumac_buffer *out, sumac_record_location location)
{
    pack_varint(out, location.slice_index);
    pack_varint(out, location.line_offset);
}

static sumac_record_location unpack_location(sumac_cursor *in, size_t slice_count)
{
    sumac_record_location location = {.slice_index = unpack_varint(in)};
    location.line_offset = unpack_varint(in);
    if (location.slice_index >= slice_count)
        cursor_set_error(in);
    return location;
}

void scan_stats_pack(const sumac_scan_stats *stats, const sumac_plan *plan, sumac_buffer *out)
{
    pack_varint(out, stats->row_count);
    pack_varint(out, stats->bad_row_count);
    pack_varint(out, stats->selected_row_count);
    for (size_t i = 0; i < plan->operator_count; i++)
        pack_varint(out, stats->unmatched_counts[i]);
    for (size_t i = 0; i < plan->column_count; i++) {
        const sumac_column_stats *column = &stats->columns[i];
        pack_varint(out, column->null_token_count);
        pack_varint(out, (column->is_present ? COLUMN_IS_PRESENT : 0U) |
                             (column->has_text ? COLUMN_HAS_TEXT : 0U));
        if (column->has_text) {
            pack_location(out, column->text_location);
            pack_text(out, column->text);
        }
    }
    pack_word(out, (uint64_t)stats->times.range.first);
    pack_word(out, (uint64_t)stats->times.range.last);
    pack_varint(out, stats->times.is_incomplete || stats->bad_row_count);
    cardinality_pack(&stats->pivot_values, out);
    pack_varint(out, stats->stop_reason);
    if (stats->stop_reason != STOP_NONE) {
        pack_location(out, stats->stop_location);
        pack_varint(out, stats->error.code);
        pack_text(out, text_from_string(stats->error.message));
        pack_text(out, text_from_string(stats->error.hint));
    }
}

static void merge_column_stats(sumac_column_stats *column, sumac_cursor *in, size_t slice_count,
                               sumac_arena *arena)
{
    column->null_token_count += unpack_varint(in);
    uint64_t flags = unpack_varint(in);
    column->is_present |= (flags & COLUMN_IS_PRESENT) != 0;
    if (!(flags & COLUMN_HAS_TEXT))
        return;
    sumac_record_location location = unpack_location(in, slice_count);
    sumac_text text = unpack_text(in);
    if (!column->has_text) {
        column->has_text = true;
        column->text_location = location;
        column->text = arena_copy(arena, text);
    }
}

static void unpack_string(sumac_cursor *in, char *string, size_t size)
{
    sumac_text text = unpack_text(in);
    snprintf(string, size, "%.*s", (int)MIN(text.len, size), text.data);
}

static void merge_stop_reason(sumac_scan_stats *stats, sumac_cursor *in, size_t slice_count)
{
    uint64_t stop_reason = unpack_varint(in);
    if (stop_reason == STOP_NONE)
        return;
    stats->stop_reason = stop_reason == STOP_RECORD_ERROR ? STOP_RECORD_ERROR : STOP_INPUT_ERROR;
    stats->stop_location = unpack_location(in, slice_count);
    uint64_t code = unpack_varint(in);
    stats->error.code = code == SUMAC_EUSAGE || code == SUMAC_ELIMIT ? (sumac_error_code)code : SUMAC_EDATA;
    unpack_string(in, stats->error.message, sizeof stats->error.message);
    unpack_string(in, stats->error.hint, sizeof stats->error.hint);
}

bool scan_stats_merge(sumac_scan_stats *stats, const sumac_plan *plan, sumac_text packed, size_t slice_count,
                      sumac_error *err)
{
    sumac_cursor in = cursor_from_text(packed);
    stats->row_count += unpack_varint(&in);
    stats->bad_row_count += unpack_varint(&in);
    stats->selected_row_count += unpack_varint(&in);
    for (size_t i = 0; i < plan->operator_count; i++)
        stats->unmatched_counts[i] += unpack_varint(&in);
    for (size_t i = 0; i < plan->column_count; i++)
        merge_column_stats(&stats->columns[i], &in, slice_count, &stats->arena);
    stats->times.range.first = (int64_t)unpack_word(&in);
    stats->times.range.last = (int64_t)unpack_word(&in);
    stats->times.is_incomplete = unpack_varint(&in);
    cardinality_merge(&stats->pivot_values, &in, plan->pivot.column_limit, &stats->arena);
    merge_stop_reason(stats, &in, slice_count);
    return (!in.has_error && cursor_get_remaining(&in) == 0) || fail_malformed_partial(err);
}

bool scan_stats_exceeds_pivot_limit(const sumac_scan_stats *stats, const sumac_plan *plan)
{
    return plan->pivot.column_limit && !cardinality_is_exact(&stats->pivot_values);
}

void pack_reject(sumac_buffer *out, const sumac_reject *reject)
{
    pack_location(out, reject->location);
    pack_text(out, reject->reason);
    pack_text(out, reject->text);
}

sumac_reject unpack_reject(sumac_cursor *in, size_t slice_count)
{
    sumac_reject reject = {.location = unpack_location(in, slice_count)};
    reject.reason = unpack_text(in);
    reject.text = unpack_text(in);
    return reject;
}
