/*
 * The scalar parser for one line. It accepts JSON plus extensions that loggers commonly write: NaN, Infinity,
 * leading zeros, trailing commas, comments around the object, and control characters in strings. Escapes are
 * validated only in projected strings.
 *
 * Every line is followed by CR or LF, which no token contains, so peeking at the next byte needs no bounds
 * check.
 */
#include "common/io/json_comment.h"
#include "common/value/json.h"
#include "worker/scan/json/scanner.h"

#include <xxhash.h>

/* An object with a longer name is treated as a leaf, which keeps the schema size linear in the input. */
constexpr size_t MAX_EXPANDED_NAME_BYTES = 1024;

typedef struct {
    const char *start, *cursor, *end;
    size_t depth;
    sumac_json_scanner *scanner;
    const sumac_batch *batch;
} json_parser;

/* The position of a value within its record. */
typedef struct {
    sumac_path path;
    uint32_t id;          /* context ID in the transition cache; valid only while recording */
    bool collects_leaves; /* this object's members are leaves, whose names are needed, or are expanded too */
} json_context;

[[nodiscard]] static bool parse_value(json_parser *parser, json_context context);

static bool fail_expected(const json_parser *parser, const char *expected)
{
    static const char hint[] =
        "Each line must be one whole JSON object; --skip-bad leaves out those that are not.";

    if (parser->cursor == parser->end)
        return sumac_fail(parser->batch->error, SUMAC_EDATA, hint,
                          "malformed JSON: expected %s, but the line ends", expected);
    return sumac_fail(parser->batch->error, SUMAC_EDATA, hint, "malformed JSON: expected %s at byte %zu",
                      expected, (size_t)(parser->cursor - parser->start) + 1);
}

static bool is_recording(const json_parser *parser)
{
    return parser->scanner->cache.is_recording;
}

static void record_action(json_parser *parser, sumac_json_action_kind kind, size_t target_index,
                          const char *position)
{
    if (is_recording(parser))
        transition_cache_add_action(&parser->scanner->cache, kind, target_index, position);
}

/* Records the bytes from `run` to `parser->cursor` as a run. */
static void record_run(json_parser *parser, json_context context, sumac_json_phase phase, const char *run)
{
    if (is_recording(parser))
        transition_cache_end_literal(&parser->scanner->cache, context.id, phase, run, parser->cursor);
}

static json_context make_child_context(json_parser *parser, json_context parent, size_t item_id,
                                       sumac_path path)
{
    uint32_t id = is_recording(parser)
                      ? transition_cache_intern_context(&parser->scanner->cache, parent.id, item_id, path)
                      : 0;
    return (json_context){path, id, false};
}

ALWAYS_INLINE void skip_space(json_parser *parser)
{
    while (UNLIKELY((uint8_t)*parser->cursor <= ' ') && parser->cursor < parser->end &&
           (byte_is_blank(*parser->cursor) || *parser->cursor == '\r'))
        parser->cursor++;
}

ALWAYS_INLINE bool accept_byte(json_parser *parser, char byte)
{
    skip_space(parser);
    if (*parser->cursor != byte)
        return false;
    parser->cursor++;
    return true;
}

/* Consumes a comma, and returns true if an element follows it. */
ALWAYS_INLINE bool accept_separator(json_parser *parser, char closing_bracket)
{
    if (!accept_byte(parser, ','))
        return false;
    skip_space(parser);
    return *parser->cursor != closing_bracket;
}

static void skip_comments(json_parser *parser)
{
    skip_space(parser);
    if (UNLIKELY(*parser->cursor == '/' || *parser->cursor == '`'))
        parser->cursor = json_skip_comments(text_from_range(parser->cursor, parser->end)).data;
}

static bool accept_keyword(json_parser *parser, sumac_text keyword)
{
    if (!text_starts_with(text_from_range(parser->cursor, parser->end), keyword))
        return false;
    parser->cursor += keyword.len;
    return true;
}

/* Advances the cursor from just after an opening quote to the closing quote. */
static bool skip_string(json_parser *parser)
{
    parser->cursor = escapes_find_quote(parser->cursor, parser->end);
    return parser->cursor < parser->end || fail_expected(parser, "a closing quote");
}

[[nodiscard]] static bool parse_string(json_parser *parser, json_context context)
{
    const char *run = ++parser->cursor;
    if (!skip_string(parser))
        return false;
    record_run(parser, context, PHASE_STRING, run);
    parser->cursor++;
    return true;
}

[[nodiscard]] static bool parse_digits(json_parser *parser, json_context context, sumac_json_phase phase)
{
    const char *run = parser->cursor;
    parser->cursor = skip_digits(run, parser->end);
    if (parser->cursor == run)
        return fail_expected(parser, "a digit");
    record_run(parser, context, phase, run);
    return true;
}

[[nodiscard]] static bool parse_number(json_parser *parser, json_context context)
{
    parser->cursor += *parser->cursor == '-';
    if (!parse_digits(parser, context, PHASE_INTEGER))
        return false;
    if (*parser->cursor == '.') {
        parser->cursor++;
        if (!parse_digits(parser, context, PHASE_FRACTION))
            return false;
    }
    if (*parser->cursor != 'e' && *parser->cursor != 'E')
        return true;
    parser->cursor++;
    parser->cursor += *parser->cursor == '+' || *parser->cursor == '-';
    return parse_digits(parser, context, PHASE_EXPONENT);
}

[[nodiscard]] static bool parse_keyword(json_parser *parser)
{
    return accept_keyword(parser, TEXT("null")) || accept_keyword(parser, TEXT("true")) ||
           accept_keyword(parser, TEXT("false")) || accept_keyword(parser, TEXT("NaN")) ||
           accept_keyword(parser, TEXT("Infinity")) || accept_keyword(parser, TEXT("-Infinity")) ||
           fail_expected(parser, "a value");
}

static uint32_t get_path_node(sumac_path path)
{
    return path.exact ? path.exact : path.loose;
}

/* Starts the visit of a key. A duplicate key clears all cells captured from its earlier value. */
static sumac_json_visit *enter_key(json_parser *parser, sumac_path parent, sumac_path path)
{
    sumac_json_scanner *scanner = parser->scanner;
    sumac_json_visit *visit = &scanner->visits[get_path_node(path)];
    if (visit->line_serial == scanner->line_serial && visit->parent_node == get_path_node(parent)) {
        for (size_t i = 0; i < scanner->paths.projection_count; i++)
            if (!text_is_null(parser->batch->cells[i][parser->batch->count]) &&
                scanner->value_starts[i] >= visit->start && scanner->value_starts[i] < visit->end)
                parser->batch->cells[i][parser->batch->count] = TEXT_NULL;
    }
    *visit = (sumac_json_visit){scanner->line_serial, get_path_node(parent), parser->cursor, parser->cursor};
    record_action(parser, ACTION_ENTER_KEY, get_path_node(path), parser->cursor);
    return visit;
}

/* Parses the value of a member of `object`, and keeps track of duplicates of a key with projected children.
 */
[[nodiscard]] static bool parse_member_value(json_parser *parser, json_context object, json_context context)
{
    const sumac_path_trie *paths = &parser->scanner->paths;
    if (!context.path.loose ||
        (!path_trie_has_child(paths, context.path, '.') && !path_trie_has_child(paths, context.path, '[')))
        return parse_value(parser, context);
    sumac_json_visit *visit = enter_key(parser, object.path, context.path);
    bool is_valid = parse_value(parser, context);
    visit->end = parser->cursor;
    return is_valid;
}

/*
 * Parses a member whose leaf names are needed. Each object has its own context, and the key of a late field
 * is not recorded, so a line that the kernel can replay has no new leaf.
 */
[[nodiscard]] static bool parse_named_member(json_parser *parser, json_context object, sumac_text key)
{
    sumac_json_scanner *scanner = parser->scanner;
    size_t prefix_len = scanner->name.len;
    buffer_append_byte(&scanner->name, '.');
    buffer_append_text(&scanner->name, key);
    sumac_text name = text_skip(buffer_get_text(&scanner->name), 1);
    skip_space(parser);
    const char *start = parser->cursor;
    bool is_object = *start == '{', is_empty = *start == 'n' || (is_object && start[1] == '}');
    bool is_known = scanner->late_fields && field_tracker_is_known(scanner->late_fields, name);
    json_context context = make_child_context(parser, object, is_object ? XXH3_64bits(key.data, key.len) : 0,
                                              path_trie_find_key(&scanner->paths, object.path, key));
    context.collects_leaves = is_object && !is_empty && !is_known && name.len < MAX_EXPANDED_NAME_BYTES;
    bool is_late = scanner->late_fields && !context.collects_leaves && !is_known && !is_empty;
    if (scanner->leaves && !context.collects_leaves)
        column_set_add(scanner->leaves, name);
    scanner->cache.is_recording &= !is_late;
    bool is_valid = parse_member_value(parser, object, context);
    if (is_valid && is_late) {
        sumac_text value = text_from_range(start, parser->cursor);
        field_tracker_add_field(scanner->late_fields, name, json_value_to_cell(value, parser->batch->arena),
                                value, parser->batch);
    }
    scanner->name.len = prefix_len;
    return is_valid;
}

[[nodiscard]] static bool parse_member(json_parser *parser, json_context object)
{
    if (!accept_byte(parser, '"'))
        return fail_expected(parser, "a key in double quotes");
    const char *start = parser->cursor;
    if (!skip_string(parser))
        return false;
    bool needs_key = object.path.loose || object.collects_leaves;
    if (!needs_key && parser->scanner->cache.skips_keys)
        record_run(parser, object, PHASE_KEY, start);
    sumac_text key = text_from_range(start, parser->cursor++);
    if (!accept_byte(parser, ':'))
        return fail_expected(parser, "a colon");
    if (!needs_key)
        return parse_value(parser, make_child_context(parser, object, 0, PATH_NONE));

    escapes_decode_json(&key, parser->batch->arena); /* a key with an invalid escape is left undecoded */
    if (object.collects_leaves)
        return parse_named_member(parser, object, key);
    return parse_member_value(
        parser, object,
        make_child_context(parser, object, 0, path_trie_find_key(&parser->scanner->paths, object.path, key)));
}

[[nodiscard]] static bool parse_members(json_parser *parser, json_context object)
{
    if (parser->depth > 1)
        record_run(parser, object, PHASE_FIRST_KEY, parser->cursor);
    if (accept_byte(parser, '}'))
        return true;
    do {
        if (!parse_member(parser, object))
            return false;
    } while (accept_separator(parser, '}'));
    return accept_byte(parser, '}') || fail_expected(parser, "a comma or }");
}

[[nodiscard]] static bool parse_items(json_parser *parser, json_context array)
{
    const sumac_path_trie *paths = &parser->scanner->paths;
    bool has_projected_items = path_trie_has_child(paths, array.path, '[');
    if (has_projected_items)
        path_trie_mark_array_seen(paths, array.path);
    if (accept_byte(parser, ']'))
        return true;
    /* All items after the highest projected index share one context. */
    size_t max_index = has_projected_items ? paths->max_array_index : 0, item_index = 0;
    do {
        item_index += item_index <= max_index;
        sumac_path path =
            item_index <= max_index ? path_trie_find_item(paths, array.path, item_index) : PATH_NONE;
        if (!parse_value(parser, make_child_context(parser, array, item_index, path)))
            return false;
    } while (accept_separator(parser, ']'));
    return accept_byte(parser, ']') || fail_expected(parser, "a comma or ]");
}

[[nodiscard]] static bool parse_container(json_parser *parser, json_context context)
{
    if (++parser->depth > JSON_MAX_DEPTH)
        return sumac_fail(parser->batch->error, SUMAC_ELIMIT, "Flatten the record before it is read.",
                          "JSON nesting is deeper than the limit of %d levels", JSON_MAX_DEPTH);
    bool is_valid = *parser->cursor++ == '{' ? parse_members(parser, context) : parse_items(parser, context);
    parser->depth--;
    return is_valid;
}

static size_t find_next_projection(const json_parser *parser, json_context context, size_t previous)
{
    return context.path.loose ? path_trie_find_next_target(&parser->scanner->paths, context.path, previous)
                              : COLUMN_NONE;
}

/* Stores the value from `start` to `parser->cursor` in each projected cell that matches `context`. */
static bool capture_value(json_parser *parser, json_context context, const char *start)
{
    sumac_text cell = text_from_range(start, parser->cursor);
    sumac_json_action_kind action = ACTION_END_CAPTURE;
    if (*start == 'n') {
        cell = TEXT_NULL;
        action = ACTION_CAPTURE_NULL;
    } else if (*start == '"') {
        cell = text_from_range(start + 1, parser->cursor - 1);
        action = ACTION_CAPTURE_STRING;
        if (!escapes_decode_json(&cell, parser->batch->arena)) {
            parser->cursor = start;
            return fail_expected(parser, "a string whose escapes are valid");
        }
    }
    for (size_t i = COLUMN_NONE; (i = find_next_projection(parser, context, i)) != COLUMN_NONE;) {
        if (path_trie_set_cell(&parser->scanner->paths, context.path, i, cell, parser->batch))
            parser->scanner->value_starts[i] = start;
        record_action(parser, action, i, parser->cursor);
    }
    return true;
}

[[nodiscard]] static bool parse_value(json_parser *parser, json_context context)
{
    skip_space(parser);
    const char *start = parser->cursor;
    bool is_projected = false, is_valid, is_keyword = false;
    for (size_t i = COLUMN_NONE; (i = find_next_projection(parser, context, i)) != COLUMN_NONE;
         is_projected = true)
        if (*start != '"' && *start != 'n')
            record_action(parser, ACTION_START_CAPTURE, i, start);

    if (*start == '"') {
        is_valid = parse_string(parser, context);
    } else if (is_digit(*start) || (*start == '-' && start[1] != 'I')) {
        is_valid = parse_number(parser, context);
    } else if (*start == '{' || *start == '[') {
        is_valid = parse_container(parser, context);
    } else {
        is_valid = parse_keyword(parser);
        is_keyword = true;
    }
    if (!is_valid || (is_projected && !capture_value(parser, context, start)))
        return false;
    /* A value without a run also ends a transition, so that the next key starts a new one. */
    if (is_keyword || (*start == '[' && start[1] == ']'))
        record_run(parser, context, PHASE_DONE, parser->cursor);
    return true;
}

[[nodiscard]] static bool parse_record(json_parser *parser, json_context root)
{
    if (*parser->cursor != '{')
        return fail_expected(parser, "an object");
    if (!parse_container(parser, root))
        return false;
    skip_comments(parser);
    return parser->cursor == parser->end || fail_expected(parser, "the end of the line");
}

sumac_line_kind json_parse_line(sumac_line_scanner *line_scanner, sumac_text line, sumac_batch *batch)
{
    sumac_json_scanner *scanner = (sumac_json_scanner *)line_scanner;
    json_parser parser = {line.data, line.data, line.data + line.len, .scanner = scanner, .batch = batch};
    skip_comments(&parser);
    if (parser.cursor == parser.end)
        return LINE_SKIPPED;
    scanner->line_serial++;
    line_clear_row(batch, scanner->paths.projection_count);
    transition_cache_begin_line(&scanner->cache, line.data);
    if (scanner->late_fields)
        field_tracker_begin_record(scanner->late_fields);
    if (!parse_record(&parser, (json_context){.path = scanner->leaves ? PATH_NONE : PATH_ROOT,
                                              .collects_leaves = scanner->leaves || scanner->late_fields}))
        return LINE_MALFORMED;
    if (scanner->late_fields)
        field_tracker_end_record(scanner->late_fields, batch);
    if (is_recording(&parser))
        transition_cache_end_line(&scanner->cache, parser.end + (*parser.end == '\r') + 1);
    return LINE_ROW;
}
