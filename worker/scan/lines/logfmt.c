/* logfmt: space-separated key=value and key="quoted value" pairs. A bare key is true, and `key=` is NULL. */
#include "common/value/escapes.h"
#include "worker/scan/lines/column_set.h"
#include "worker/scan/lines/field_tracker.h"
#include "worker/scan/lines/line.h"
#include "worker/scan/lines/path_trie.h"

typedef struct {
    sumac_line_scanner line;
    sumac_path_trie paths;
    sumac_field_tracker *late_fields; /* NULL unless they are projected */
} logfmt_scanner;

typedef enum : uint8_t {
    PAIR_NONE,
    PAIR_BARE_KEY,
    PAIR_UNQUOTED,
    PAIR_QUOTED,
    PAIR_UNCLOSED_QUOTE
} pair_kind;

typedef struct {
    pair_kind kind;
    sumac_text key, value;
} logfmt_pair;

static const char true_cell[sizeof "true" + SUMAC_PADDING] = "true";

ALWAYS_INLINE logfmt_pair consume_pair(sumac_text *rest)
{
    const char *cursor = rest->data, *end = cursor + rest->len;
    while (cursor < end && byte_is_blank(*cursor))
        cursor++;
    if (cursor == end)
        return (logfmt_pair){.kind = PAIR_NONE};

    const char *key = cursor;
    cursor = find_any_byte(cursor, end, '=', ' ', '\t');
    logfmt_pair pair = {PAIR_BARE_KEY, text_from_range(key, cursor), {true_cell, strlen("true")}};
    if (end - cursor > 1 && cursor[0] == '=' && cursor[1] == '"') {
        const char *quote = escapes_find_quote(cursor + 2, end);
        pair.kind = quote < end ? PAIR_QUOTED : PAIR_UNCLOSED_QUOTE;
        pair.value = text_from_range(cursor + 2, quote);
        cursor = quote + (quote < end);
    } else if (cursor < end && cursor[0] == '=') {
        const char *value = cursor + 1;
        cursor = find_any_byte(value, end, ' ', '\t', '\t');
        pair.kind = PAIR_UNQUOTED;
        pair.value = empty_to_null(text_from_range(value, cursor));
    }
    *rest = text_from_range(cursor, end);
    return pair;
}

static sumac_line_kind parse_logfmt_line(sumac_line_scanner *line_scanner, sumac_text line,
                                         sumac_batch *batch)
{
    static const char hint[] = "Leave such lines out with --skip-bad, or describe the lines with --regex.";
    sumac_path_trie *paths = &((logfmt_scanner *)line_scanner)->paths;
    bool has_value = false;
    line_clear_row(batch, paths->projection_count);
    for (logfmt_pair pair; (pair = consume_pair(&line)).kind != PAIR_NONE;) {
        if (pair.kind == PAIR_UNCLOSED_QUOTE)
            return line_fail_malformed(batch, hint, "not a logfmt line: a quoted value has no closing quote");
        has_value |= pair.kind != PAIR_BARE_KEY && pair.key.len > 0;
        sumac_path path = path_trie_find_key(paths, PATH_ROOT, pair.key);
        if (!path.loose)
            continue;
        if (pair.kind == PAIR_QUOTED)
            pair.value = escapes_decode_log(pair.value, batch->arena);
        for (size_t i = COLUMN_NONE; (i = path_trie_find_next_target(paths, path, i)) != COLUMN_NONE;)
            path_trie_set_cell(paths, path, i, pair.value, batch);
    }
    return has_value ? LINE_ROW : line_fail_malformed(batch, hint, "not a logfmt line: it has no key=value");
}

static sumac_line_kind parse_line_with_late_fields(sumac_line_scanner *line_scanner, sumac_text line,
                                                   sumac_batch *batch)
{
    sumac_field_tracker *tracker = ((logfmt_scanner *)line_scanner)->late_fields;
    if (parse_logfmt_line(line_scanner, line, batch) == LINE_MALFORMED)
        return LINE_MALFORMED;
    field_tracker_begin_record(tracker);
    for (logfmt_pair pair; (pair = consume_pair(&line)).kind != PAIR_NONE;)
        if (pair.kind != PAIR_BARE_KEY && pair.key.len && !text_is_null(pair.value) &&
            !field_tracker_is_known(tracker, pair.key))
            field_tracker_add_field(tracker, pair.key, pair.value, TEXT(""), batch);
    field_tracker_end_record(tracker, batch);
    return LINE_ROW;
}

static bool is_plausible_key(sumac_text key)
{
    for (size_t i = 0; i < key.len; i++)
        if (strchr("\",;|?<>", key.data[i]))
            return false;
    return key.len > 0;
}

/* Stricter than parse_logfmt_line, because a CSV cell may also contain a pair. */
static bool is_mostly_pairs(sumac_text line)
{
    size_t token_count = 0, pair_count = 0;
    for (logfmt_pair pair; (pair = consume_pair(&line)).kind != PAIR_NONE; token_count++) {
        if (!is_plausible_key(pair.key) && pair_count == 0)
            return false;
        pair_count += pair.kind != PAIR_BARE_KEY;
    }
    return 2 * pair_count > token_count;
}

/* Returns true if `line` could be the header of a CSV file whose cells hold pairs, or Excel's sep= line. */
static bool is_possible_csv_header(sumac_text line)
{
    const char *end = line.data + line.len;
    if (find_byte(line.data, end, '=') < end)
        return text_equal_nocase(consume_until(&line, '='), TEXT("sep"));
    return find_byte(line.data, end, ' ') == end || find_any_byte(line.data, end, ',', ';', '\t') < end;
}

static bool detect_logfmt(sumac_format, sumac_text lines)
{
    sumac_text rest = lines, first;
    return lines_pop_nonblank(&rest, &first) && !is_possible_csv_header(first) &&
           lines_match_majority(lines, is_mostly_pairs);
}

[[nodiscard]] static bool infer_logfmt_schema(sumac_sample *sample, const sumac_input_options *options,
                                              sumac_input_schema *schema, sumac_arena *arena,
                                              sumac_error *err)
{
    (void)options, (void)err;
    sumac_column_set keys = {.schema = schema, .arena = arena};
    /* A bare key is usually free text, so it is omitted from the schema. A query can still name it. */
    for (sumac_text rest = sample->lines, line; lines_pop_nonblank(&rest, &line);)
        for (logfmt_pair pair; (pair = consume_pair(&line)).kind != PAIR_NONE;)
            if (pair.kind != PAIR_BARE_KEY && pair.key.len > 0)
                column_set_add(&keys, pair.key);
    schema->is_open_ended = true;
    return true;
}

[[nodiscard]] static void *create_logfmt_scanner(const sumac_input_schema *schema,
                                                 const sumac_binding *binding, sumac_error *err)
{
    (void)err;
    logfmt_scanner *scanner = ARENA_NEW(binding->arena, logfmt_scanner);
    scanner->late_fields = field_tracker_new(schema, binding);
    scanner->line.parse = scanner->late_fields ? parse_line_with_late_fields : parse_logfmt_line;
    path_trie_init(&scanner->paths, schema, binding);
    return scanner;
}

const sumac_input_format logfmt_format = {.detect = detect_logfmt,
                                          .infer_schema = infer_logfmt_schema,
                                          .create_scanner = create_logfmt_scanner,
                                          .scan = line_scan_window};
