/*
 * W3C extended logs (IIS, CloudFront). Each #Fields line names the fields of the lines after it. A slice in
 * the middle of a file assumes the directives that hold at the end of the sample, which `format_state` has:
 * one byte that is 1 for local times, then the names.
 */
#include "worker/scan/lines/w3c.h"

#include "worker/scan/lines/column_set.h"
#include "worker/scan/lines/field_tracker.h"
#include "worker/scan/lines/line.h"

#define FIELDS_DIRECTIVE TEXT("#Fields:")

typedef struct {
    sumac_line_scanner line;
    sumac_w3c_kernel_fn *find_ends;
    sumac_binding binding;
    sumac_text assumed_state;
    sumac_field_tracker *late_fields; /* NULL unless they are projected */
    bool is_local_time;               /* times are in UTC unless a directive specifies local time */

    /* State of the last #Fields directive, allocated from `arena`. */
    sumac_arena arena;
    sumac_text directive;
    bool has_commas; /* the names are separated by commas, so the fields may be too */
    size_t field_count, date_index, time_index;
    size_t *late_indexes, late_count; /* the fields that `late_fields` does not know */
    const sumac_input_column *fields;
    size_t *field_indexes; /* for each projected name, its field or COLUMN_NONE */

    /* The current line. Exactly one byte separates adjacent fields. */
    const char *text;
    uint32_t *ends;
} w3c_scanner;

/* Returns true if `line` is a #Fields directive, and sets `*names` to the text after the colon. */
static bool match_fields_directive(sumac_text line, sumac_text *names)
{
    size_t len = FIELDS_DIRECTIVE.len;
    if (line.len < len || !text_equal_nocase((sumac_text){line.data, len}, FIELDS_DIRECTIVE))
        return false;
    *names = text_skip(line, len);
    return true;
}

static bool consume_name(sumac_text *names, sumac_text *name)
{
    *names = text_trim(*names);
    const char *end = names->data + names->len, *name_end = find_any_byte(names->data, end, ' ', '\t', ',');
    *name = text_from_range(names->data, name_end);
    *names = text_trim(text_from_range(name_end, end));
    text_advance(names, text_starts_with(*names, TEXT(",")));
    return name->len > 0;
}

[[nodiscard]] static bool set_fields(w3c_scanner *scanner, sumac_text names, sumac_error *err)
{
    if (scanner->ends && text_equal(names, scanner->directive))
        return true;
    sumac_arena *arena = &scanner->arena;
    arena_reset(arena);
    names = scanner->directive = arena_copy(arena, names);
    scanner->has_commas = memchr(names.data, ',', names.len) != nullptr;
    sumac_input_schema header = {};
    for (sumac_text name; consume_name(&names, &name);) {
        if (header.column_count == INPUT_MAX_COLUMNS)
            return format_fail_column_limit(err);
        line_add_column(&header, name, arena);
    }
    scanner->field_count = header.column_count;
    scanner->fields = header.columns;
    scanner->late_indexes = nullptr;
    scanner->late_count = 0;
    for (size_t i = 0; scanner->late_fields && i < header.column_count; i++)
        if (!field_tracker_is_known(scanner->late_fields, header.columns[i].name))
            *ARENA_PUSH(arena, scanner->late_indexes, scanner->late_count) = i;
    scanner->ends = ARENA_ARRAY(arena, uint32_t, header.column_count + W3C_ENDS_PADDING);
    scanner->date_index = input_schema_find_column(&header, TEXT("date"));
    scanner->time_index = input_schema_find_column(&header, TEXT("time"));
    scanner->field_indexes = ARENA_ARRAY(arena, size_t, scanner->binding.projection_count);
    for (size_t i = 0; i < scanner->binding.projection_count; i++) {
        scanner->field_indexes[i] = input_schema_find_column(&header, scanner->binding.projection[i]);
        scanner->binding.is_seen[i] |= scanner->field_indexes[i] != COLUMN_NONE;
    }
    return true;
}

static void apply_time_directive(sumac_text line, bool *is_local_time)
{
    if (text_equal_nocase(consume_until(&line, ':'), TEXT("#Time Format")))
        *is_local_time = text_equal_nocase(text_trim(line), TEXT("Local"));
}

[[nodiscard]] static sumac_line_kind parse_directive(w3c_scanner *scanner, sumac_text line, sumac_error *err)
{
    sumac_text names;
    if (match_fields_directive(line, &names))
        return set_fields(scanner, names, err) ? LINE_SKIPPED : LINE_MALFORMED;
    apply_time_directive(line, &scanner->is_local_time);
    return LINE_SKIPPED;
}

/*
 * Copies the quoted string at `cursor` to `*out`, unescaping doubled quotes. Returns the position after it,
 * or NULL if it is not closed.
 */
static const char *unquote_field(const char *cursor, const char *end, char **out)
{
    for (cursor++; cursor < end; *(*out)++ = *cursor++)
        if (*cursor == '"' && (++cursor == end || *cursor != '"'))
            return cursor;
    return nullptr;
}

/*
 * Splits `line` with quoting enabled, and returns true if that yields `field_count` fields. Proxies quote
 * fields, but IIS logs quotes as data.
 */
static bool split_quoted_fields(w3c_scanner *scanner, sumac_text line, char separator, sumac_arena *arena)
{
    char *start = arena_alloc(arena, line.len + 1), *out = start;
    const char *cursor = line.data, *end = cursor + line.len;
    for (size_t i = 0; i < scanner->field_count; i++) {
        while (separator == ',' && cursor < end && *cursor == ' ')
            cursor++;
        if (cursor > end || (cursor == end && separator == ' '))
            return false;
        const char *field_end =
            *cursor == '"' ? unquote_field(cursor, end, &out) : find_byte(cursor, end, separator);
        if (!field_end || (field_end < end && *field_end != separator))
            return false;
        if (*cursor != '"')
            out = mempcpy(out, cursor, (size_t)(field_end - cursor));
        scanner->ends[i] = (uint32_t)(out++ - start);
        cursor = field_end + 1;
    }
    scanner->text = start;
    return cursor > end;
}

/* Splits `line` and returns its field count. */
static size_t split_fields(w3c_scanner *scanner, sumac_text line, sumac_arena *arena)
{
    if (scanner->has_commas && split_quoted_fields(scanner, line, ',', arena))
        return scanner->field_count;
    bool has_tabs = memchr(line.data, '\t', line.len) != nullptr;
    if (!has_tabs && (line.data[0] == ' ' || line.data[line.len - 1] == ' '))
        line = text_trim(line);
    if (!has_tabs && memchr(line.data, '"', line.len) && split_quoted_fields(scanner, line, ' ', arena))
        return scanner->field_count;
    scanner->text = line.data;
    return scanner->find_ends(line, has_tabs ? '\t' : ' ', scanner->ends, scanner->field_count);
}

static sumac_text get_cell(const w3c_scanner *scanner, size_t field_index)
{
    if (field_index == COLUMN_NONE)
        return TEXT_NULL;
    uint32_t start = field_index ? scanner->ends[field_index - 1] + 1 : 0;
    return dash_to_null(
        empty_to_null((sumac_text){scanner->text + start, scanner->ends[field_index] - start}));
}

static sumac_text build_timestamp(const w3c_scanner *scanner, sumac_arena *arena)
{
    sumac_text date = get_cell(scanner, scanner->date_index),
               time_of_day = get_cell(scanner, scanner->time_index);
    if (text_is_null(date) || text_is_null(time_of_day))
        return time_of_day;
    bool is_iso = starts_with_pattern(date, TEXT("9999-99-99"));
    char *start = arena_alloc(arena, date.len + time_of_day.len + 2),
         *cursor = mempcpy(start, date.data, date.len);
    *cursor++ = is_iso ? 'T' : ' ';
    cursor = mempcpy(cursor, time_of_day.data, time_of_day.len);
    const char *end = time_of_day.data + time_of_day.len;
    if (is_iso && !scanner->is_local_time && find_any_byte(time_of_day.data, end, 'Z', '+', '-') == end)
        *cursor++ = 'Z';
    return text_from_range(start, cursor);
}

static void list_late_fields(const w3c_scanner *scanner, const sumac_batch *batch)
{
    field_tracker_begin_record(scanner->late_fields);
    for (size_t i = 0; i < scanner->late_count; i++) {
        sumac_text name = scanner->fields[scanner->late_indexes[i]].name,
                   cell = get_cell(scanner, scanner->late_indexes[i]);
        if (!text_is_null(cell) && !field_tracker_is_known(scanner->late_fields, name))
            field_tracker_add_field(scanner->late_fields, name, cell, TEXT(""), batch);
    }
    field_tracker_end_record(scanner->late_fields, batch);
}

static sumac_line_kind parse_w3c_line(sumac_line_scanner *line_scanner, sumac_text line, sumac_batch *batch)
{
    static const char hint[] = "Leave such lines out with --skip-bad.";
    w3c_scanner *scanner = (w3c_scanner *)line_scanner;
    if (line.data[0] == '#')
        return parse_directive(scanner, line, batch->error);
    if (!scanner->ends)
        return line_fail_malformed(batch, hint, "this line comes before any #Fields line");
    size_t count = split_fields(scanner, line, batch->arena);
    if (count != scanner->field_count) {
        sumac_fail(batch->error, SUMAC_EDATA, hint, "the line has %zu fields, but #Fields names %zu", count,
                   scanner->field_count);
        return LINE_MALFORMED;
    }
    for (size_t i = 0; i < scanner->binding.projection_count; i++) {
        size_t field_index = scanner->field_indexes[i];
        batch->cells[i][batch->count] = field_index == scanner->time_index
                                            ? build_timestamp(scanner, batch->arena)
                                            : get_cell(scanner, field_index);
    }
    if (scanner->late_fields)
        list_late_fields(scanner, batch);
    return LINE_ROW;
}

static bool detect_w3c_log(sumac_format, sumac_text lines)
{
    for (sumac_text line, names; lines_pop_nonblank(&lines, &line) && line.data[0] == '#';)
        if (match_fields_directive(line, &names))
            return true;
    return false;
}

[[nodiscard]] static bool infer_w3c_schema(sumac_sample *sample, const sumac_input_options *options,
                                           sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    (void)options;
    sumac_column_set set = {.schema = schema, .arena = arena};
    sumac_text last_names = TEXT("");
    bool is_local_time = false;
    for (sumac_text rest = sample->lines, line, name; lines_pop_nonblank(&rest, &line);) {
        if (match_fields_directive(line, &last_names))
            for (sumac_text names = last_names; consume_name(&names, &name);)
                column_set_add(&set, name);
        else if (line.data[0] == '#')
            apply_time_directive(line, &is_local_time);
    }
    char *state = arena_alloc(arena, 1 + last_names.len);
    state[0] = (char)is_local_time;
    schema->format_state = text_from_range(state, mempcpy(state + 1, last_names.data, last_names.len));
    schema->is_sequential = schema->is_open_ended = true;
    return schema->column_count > 0 ||
           sumac_fail(err, SUMAC_EDATA, "Check --from, and that --skip leaves the #Fields line in.",
                      "a W3C log needs a #Fields line, and this has none");
}

[[nodiscard]] static void *create_w3c_scanner(const sumac_input_schema *schema, const sumac_binding *binding,
                                              sumac_error *err)
{
    w3c_scanner *scanner = ARENA_NEW(binding->arena, w3c_scanner);
    scanner->line.parse = parse_w3c_line;
    scanner->find_ends = SIMD_SELECT(w3c_find_ends);
    scanner->binding = *binding;
    scanner->late_fields = field_tracker_new(schema, binding);
    sumac_text state = scanner->assumed_state = arena_copy(binding->arena, schema->format_state);
    if (!binding->is_mid_input || !state.len)
        return scanner;
    scanner->is_local_time = state.data[0];
    if (set_fields(scanner, text_skip(state, 1), err))
        return scanner;
    arena_free(&scanner->arena);
    return nullptr;
}

static bool has_assumed_state(const void *state)
{
    const w3c_scanner *scanner = state;
    sumac_text assumed = scanner->assumed_state;
    return scanner->ends && assumed.len && scanner->is_local_time == (assumed.data[0] != 0) &&
           text_equal(scanner->directive, text_skip(assumed, 1));
}

static void destroy_w3c_scanner(void *scanner)
{
    arena_free(&((w3c_scanner *)scanner)->arena);
}

const sumac_input_format w3c_format = {
    .detect = detect_w3c_log,
    .infer_schema = infer_w3c_schema,
    .create_scanner = create_w3c_scanner,
    .destroy_scanner = destroy_w3c_scanner,
    .scan = line_scan_window,
    .can_end_slice = has_assumed_state,
};
