/*
 * The JSON Lines kernel. It builds bitmaps of the bytes that can end a run, then replays cached transitions:
 * match the literal, look up the end of the run, and repeat. On a cache miss the scalar parser reads the
 * whole line.
 */
#include "common/value/escapes.h"
#include "worker/scan/json/scanner.h"

constexpr size_t SEGMENT_BYTES = 8 * KIB;

/* Returns the mask of bytes that a backslash escapes. `*carry` is 1 if the block's first byte is escaped. */
ALWAYS_INLINE uint64_t find_escaped_bytes(uint64_t backslashes, uint64_t *carry)
{
    const uint64_t even = UINT64_C(0x5555555555555555);
    uint64_t unescaped = backslashes & ~*carry;
    /* Adding a run's lowest bit clears the run, which selects the runs that start at an even index. */
    uint64_t even_runs = unescaped & ~(unescaped + (unescaped & ~(unescaped << 1) & even));
    uint64_t escaping = unescaped & ~(even_runs ^ even);
    uint64_t escaped = escaping << 1 | *carry;
    *carry = escaping >> 63;
    return escaped;
}

/* Builds one bitmap for each run kind. A line end terminates every run, so no search leaves its line. */
static void build_run_end_bitmaps(const char *start, size_t len, char *bitmaps)
{
    uint64_t carry = 0;
    for (size_t offset = 0; offset < len; offset += SIMD_BYTES, bitmaps += 8) {
        simd_block block = simd_load(start + offset);
        uint64_t quotes =
            simd_match_byte(block, '"') & ~find_escaped_bytes(simd_match_byte(block, '\\'), &carry);
        store_u64(bitmaps + (size_t)RUN_STRING * JSON_BITMAP_BYTES, quotes | simd_match_byte(block, '\n'));
        store_u64(bitmaps + (size_t)RUN_DIGITS * JSON_BITMAP_BYTES, ~simd_match_range(block, '0', '9'));
    }
    for (size_t run_kind = 0; run_kind < RUN_KIND_COUNT; run_kind++)
        store_u64(bitmaps + run_kind * JSON_BITMAP_BYTES, 0);
}

ALWAYS_INLINE size_t find_run_end(const char *bitmap, size_t offset)
{
    uint64_t ends;
    while (UNLIKELY(!(ends = load_u64(bitmap + offset / 8) >> offset % 8)))
        offset = offset / 8 * 8 + 64;
    return offset + bits_find_first(ends);
}

static NEVER_INLINE bool matches_long_literal(const sumac_transition *transition, const char *cursor)
{
    for (size_t i = TRANSITION_PATTERN_BYTES; i < transition->len; i++)
        if (cursor[i] != transition->literal[i])
            return false;
    return (uint8_t)((uint8_t)cursor[transition->len] - transition->next_low) <= transition->next_span;
}

ALWAYS_INLINE bool matches_transition(const sumac_transition *transition, const char *cursor)
{
    return simd_matches_pattern(cursor, transition->lows, transition->spans) &&
           (LIKELY(transition->len < TRANSITION_PATTERN_BYTES) || matches_long_literal(transition, cursor));
}

ALWAYS_INLINE sumac_transition *search_bucket(const sumac_transition_cache *cache, uint32_t state,
                                              const char *cursor, size_t key_end)
{
    sumac_transition *transition = cache->transitions[get_transition_bucket(state, cursor, key_end)];
    while (transition && !(transition->from_state == state && matches_transition(transition, cursor)))
        transition = transition->next_in_bucket;
    return transition;
}

ALWAYS_INLINE sumac_transition *find_transition(sumac_transition_cache *cache, uint32_t state,
                                                const char *cursor)
{
    sumac_transition **prediction = &cache->predicted_by_prefix[hash_transition(state, load_u64(cursor))],
                     *transition = *prediction;
    if (LIKELY(transition && transition->from_state == state && matches_transition(transition, cursor)))
        return transition;
    size_t key_end =
        bits_find_first(simd_match_byte(simd_load(cursor), ':') | UINT64_C(1) << TRANSITION_PATTERN_BYTES);
    transition = search_bucket(cache, state, cursor, key_end);
    return *prediction = transition ? transition : search_bucket(cache, state, cursor, 0);
}

ALWAYS_INLINE bool may_have_escapes(sumac_text string)
{
    return bits_find_first(simd_match_byte(simd_load(string.data), '\\')) < string.len;
}

/* Applies `action` to the current row. Returns false on a duplicate key, which the scalar parser resolves. */
ALWAYS_INLINE bool apply_action(sumac_json_scanner *scanner, sumac_json_action action, const char *run,
                                const char *literal, const sumac_batch *batch)
{
    if (action.kind == ACTION_START_CAPTURE) {
        scanner->value_starts[action.target_index] = literal + action.offset;
        return true;
    }
    if (action.kind == ACTION_ENTER_KEY) {
        sumac_json_visit *visit = &scanner->visits[action.target_index];
        bool is_first = visit->line_serial != scanner->line_serial;
        visit->line_serial = scanner->line_serial;
        return is_first;
    }
    sumac_text *cell = &batch->cells[action.target_index][batch->count];
    if (UNLIKELY(!text_is_null(*cell)))
        return false;
    if (action.kind == ACTION_CAPTURE_STRING) {
        *cell = text_from_range(run, literal);
        return !may_have_escapes(text_from_range(run, literal)) || escapes_decode_json(cell, batch->arena);
    }
    if (action.kind == ACTION_END_CAPTURE)
        *cell = text_from_range(scanner->value_starts[action.target_index], literal + action.offset);
    return true;
}

/* Replays the line at `offset` in `segment`. Returns the offset of the next line, or 0 on a miss. */
ALWAYS_INLINE size_t replay_line(sumac_json_scanner *scanner, const char *segment, size_t offset,
                                 const sumac_batch *batch)
{
    const char *bitmaps = scanner->run_end_bitmaps;
    sumac_transition **prediction = &scanner->cache.predicted_first;
    uint32_t state = STATE_LINE_START;
    scanner->line_serial++;
    line_clear_row(batch, scanner->paths.projection_count);
    for (size_t run_offset = offset;;) {
        sumac_transition *transition = *prediction;
        if (UNLIKELY(!transition || !matches_transition(transition, segment + offset))) {
            transition = find_transition(&scanner->cache, state, segment + offset);
            if (!transition)
                return 0;
            *prediction = transition;
        }
        for (uint32_t i = 0; i < transition->action_count; i++)
            if (UNLIKELY(!apply_action(scanner, transition->actions[i], segment + run_offset,
                                       segment + offset, batch)))
                return 0;
        run_offset = offset + transition->len;
        state = transition->to_state;
        if (state == STATE_LINE_START)
            return run_offset;
        offset = find_run_end(bitmaps + (size_t)transition->run_kind * JSON_BITMAP_BYTES, run_offset);
        prediction = &transition->predicted_next;
    }
}

/* Returns the length of the next segment of complete lines, which is about SEGMENT_BYTES. */
static size_t measure_segment(const sumac_window *window)
{
    size_t remaining = (size_t)(window->limit - window->cursor);
    if (remaining <= SEGMENT_BYTES)
        return remaining;
    const char *last = memrchr(window->cursor, '\n', SEGMENT_BYTES);
    return (size_t)((last ? last : find_byte(window->cursor + SEGMENT_BYTES, window->limit, '\n')) + 1 -
                    window->cursor);
}

static bool scan_segment(sumac_json_scanner *scanner, size_t len, sumac_window *window, sumac_batch *batch)
{
    const char *segment = window->cursor;
    build_run_end_bitmaps(segment, len, scanner->run_end_bitmaps);
    for (size_t offset = 0; offset < len && batch->count < batch->capacity;) {
        size_t next_offset = replay_line(scanner, segment, offset, batch);
        if (LIKELY(next_offset)) {
            batch->starts[batch->count++] = segment + offset;
            batch->line_count++;
            window->cursor = segment + next_offset;
        } else if (!line_scan_next(&scanner->line, window, batch)) {
            return false;
        }
        offset = (size_t)(window->cursor - segment);
    }
    return true;
}

bool SIMD_KERNEL(json_scan_lines)(sumac_json_scanner *scanner, sumac_window *window, sumac_batch *batch)
{
    bool ok = true;
    while (ok && window->cursor < window->limit && batch->count < batch->capacity) {
        size_t len = measure_segment(window);
        ok = len <= JSON_INDEX_BYTES ? scan_segment(scanner, len, window, batch)
                                     : line_scan_next(&scanner->line, window, batch);
    }
    return ok;
}
