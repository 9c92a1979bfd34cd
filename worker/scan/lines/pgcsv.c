/* PostgreSQL's csvlog: CSV without a header, read by the CSV scanner. Later releases append fields. */
#include "common/io/csv.h"
#include "worker/scan/lines/web.h"

/* clang-format off */
static const char *const field_names[] = {
    "log_time", "user_name", "database_name", "process_id", "connection_from", "session_id", "session_line_num",
    "command_tag", "session_start_time", "virtual_transaction_id", "transaction_id", "error_severity",
    "sql_state_code", "message", "detail", "hint", "internal_query", "internal_query_pos", "context", "query",
    "query_pos", "location", "application_name", "backend_type", "leader_pid", "query_id",
};

/* The common zone abbreviations that have one meaning. CST and IST have several. */
static const struct {
    char name[6], offset[6];
} zones[] = {
    {"UTC", "+0000"}, {"GMT", "+0000"}, {"WET", "+0000"}, {"WEST", "+0100"}, {"BST", "+0100"}, {"CET", "+0100"},
    {"CEST", "+0200"}, {"EET", "+0200"}, {"EEST", "+0300"}, {"MSK", "+0300"}, {"SAST", "+0200"}, {"HKT", "+0800"},
    {"JST", "+0900"}, {"KST", "+0900"}, {"AEST", "+1000"}, {"AEDT", "+1100"}, {"NZST", "+1200"}, {"NZDT", "+1300"},
    {"EST", "-0500"}, {"EDT", "-0400"}, {"MST", "-0700"}, {"MDT", "-0600"}, {"PST", "-0800"}, {"PDT", "-0700"},
};
/* clang-format on */

/* The columns after the fields, and the field that each is derived from. */
enum { DERIVED_TIME, DERIVED_USER, DERIVED_ADDRESS, DERIVED_COUNT };
static const char *const derived_names[DERIVED_COUNT] = {"time", "remote_user", "remote_addr"};
static const size_t derived_sources[DERIVED_COUNT] = {0, 1, 4};

constexpr size_t MIN_FIELD_COUNT = 22;
constexpr size_t SEVERITY_FIELD = 11;
constexpr size_t SECONDS_LEN = sizeof "2024-03-05 14:00:01" - 1;

typedef struct {
    const sumac_input_format *format;
    void *csv;
    const size_t *column_indexes;
    size_t projection_count, field_count;
} pgcsv_scanner;

/* Returns the number of fields in the first record of `lines`, or 0 if it is no csvlog record. */
static size_t count_fields(sumac_text lines)
{
    sumac_text rest = lines, first, fields[SEVERITY_FIELD + 1];
    if (!lines_pop_nonblank(&rest, &first) || !starts_with_pattern(first, TEXT("9999-99-99 99:99:99.999 ")))
        return 0;
    sumac_csv_dialect dialect = {.delimiter = ',', .line_end = '\n', .has_quotes = true};
    sumac_csv_record record =
        csv_read_record(dialect, first.data, lines.data + lines.len, true, fields, countof(fields));
    bool is_record =
        record.state == CSV_COMPLETE && record.field_count >= MIN_FIELD_COUNT &&
        word_list_contains("DEBUG INFO NOTICE WARNING ERROR LOG FATAL PANIC", fields[SEVERITY_FIELD]);
    return is_record ? record.field_count : 0;
}

static bool detect_pgcsv(sumac_format, sumac_text lines)
{
    return count_fields(lines) > 0;
}

[[nodiscard]] static bool infer_pgcsv_schema(sumac_sample *sample, const sumac_input_options *options,
                                             sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    (void)options;
    size_t count = count_fields(sample->lines);
    if (count > INPUT_MAX_COLUMNS)
        return format_fail_column_limit(err);
    line_add_columns(schema, field_names, count ? MIN(count, countof(field_names)) : countof(field_names),
                     arena);
    while (schema->column_count < count)
        line_add_column(schema, arena_printf(arena, "c%zu", schema->column_count + 1), arena);
    line_add_columns(schema, derived_names, DERIVED_COUNT, arena);
    schema->delimiter = ',';
    schema->has_quotes = true;
    return true;
}

[[nodiscard]] static void *create_pgcsv_scanner(const sumac_input_schema *schema,
                                                const sumac_binding *binding, sumac_error *err)
{
    if (schema->column_count < MIN_FIELD_COUNT + DERIVED_COUNT) {
        sumac_fail(err, SUMAC_EDATA, nullptr, "a pgcsv schema has column_count %zu, expected at least %zu",
                   schema->column_count, MIN_FIELD_COUNT + DERIVED_COUNT);
        return nullptr;
    }
    sumac_input_schema fields = *schema;
    fields.column_count -= DERIVED_COUNT;
    size_t *field_indexes = ARENA_ARRAY(binding->arena, size_t, binding->projection_count);
    for (size_t i = 0; i < binding->projection_count; i++) {
        size_t index = binding->column_indexes[i];
        field_indexes[i] = index == COLUMN_NONE || index < fields.column_count
                               ? index
                               : derived_sources[index - fields.column_count];
    }
    sumac_binding csv_binding = *binding;
    csv_binding.column_indexes = field_indexes;
    pgcsv_scanner *scanner = ARENA_NEW(binding->arena, pgcsv_scanner);
    *scanner = (pgcsv_scanner){format_find(FORMAT_CSV), nullptr, binding->column_indexes,
                               binding->projection_count, fields.column_count};
    scanner->csv = scanner->format->create_scanner(&fields, &csv_binding, err);
    return scanner->csv ? scanner : nullptr;
}

/* Replaces a known zone abbreviation by its offset. Without one, `time` is no valid timestamp. */
static sumac_text normalize_zone(sumac_text time, sumac_arena *arena)
{
    const char *end = time.data + time.len,
               *space = time.len > SECONDS_LEN ? find_byte(time.data + SECONDS_LEN, end, ' ') : end;
    for (size_t i = 0; space < end && i < countof(zones); i++) {
        if (!text_equal(text_from_range(space + 1, end), text_from_string(zones[i].name)))
            continue;
        char *start = arena_alloc(arena, time.len + sizeof zones[i].offset);
        char *offset = mempcpy(start, time.data, (size_t)(space - time.data));
        return text_from_range(start, stpcpy(offset, zones[i].offset));
    }
    return time;
}

static bool scan_pgcsv_window(void *state, sumac_window *window, sumac_batch *batch)
{
    const pgcsv_scanner *scanner = state;
    bool ok = scanner->format->scan(scanner->csv, window, batch);
    batch->needs_utf8_check = false; /* a message is in its database's encoding */
    for (size_t i = 0; i < scanner->projection_count; i++) {
        size_t derived_index = scanner->column_indexes[i] - scanner->field_count;
        sumac_text *cells = batch->cells[i];
        for (size_t row = 0; derived_index == DERIVED_TIME && row < batch->count; row++)
            cells[row] = normalize_zone(cells[row], batch->arena);
        for (size_t row = 0; derived_index == DERIVED_ADDRESS && row < batch->count; row++)
            cells[row] = web_split_address(empty_to_null(cells[row])).host;
    }
    return ok;
}

static const char *guess_record_start(void *state, const char *lookbehind, const sumac_window *window)
{
    const pgcsv_scanner *scanner = state;
    return scanner->format->guess_record_start(scanner->csv, lookbehind, window);
}

static const char *find_record_end(void *state, const sumac_window *window)
{
    const pgcsv_scanner *scanner = state;
    return scanner->format->find_record_end(scanner->csv, window);
}

const sumac_input_format pgcsv_format = {.detect = detect_pgcsv,
                                         .infer_schema = infer_pgcsv_schema,
                                         .create_scanner = create_pgcsv_scanner,
                                         .scan = scan_pgcsv_window,
                                         .guess_record_start = guess_record_start,
                                         .find_record_end = find_record_end};
