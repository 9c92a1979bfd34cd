/* The JSON Lines format: detection, schema inference, and scanner creation and destruction. */
#include "common/base/memory.h"
#include "common/io/json_comment.h"
#include "common/value/json.h"
#include "worker/scan/json/scanner.h"

static sumac_text skip_first_byte(sumac_text text)
{
    return text_trim((sumac_text){text.data + 1, text.len - 1});
}

static bool is_object_start(sumac_text line)
{
    line = text_trim(line);
    if (!text_starts_with(line, TEXT("{")))
        return false;
    line = skip_first_byte(line);
    return line.len == 0 || line.data[0] == '"' || line.data[0] == '}';
}

static bool detect_jsonl(sumac_format, sumac_text lines)
{
    lines = json_skip_comments(lines);
    return lines.len && lines_match_first_or_majority(lines, is_object_start);
}

[[nodiscard]] static void *create_jsonl_scanner(const sumac_input_schema *schema,
                                                const sumac_binding *binding, sumac_error *err)
{
    (void)err;
    sumac_json_scanner *scanner = MEM_NEW(sumac_json_scanner);
    scanner->line.parse = json_parse_line;
    scanner->scan_lines = SIMD_SELECT(json_scan_lines);
    path_trie_init(&scanner->paths, schema, binding);
    scanner->late_fields = field_tracker_new(schema, binding);
    scanner->visits = ARENA_ARRAY(binding->arena, sumac_json_visit, scanner->paths.node_count);
    scanner->value_starts = ARENA_ARRAY(binding->arena, const char *, binding->projection_count);
    scanner->run_end_bitmaps = mem_alloc((size_t)RUN_KIND_COUNT * JSON_BITMAP_BYTES);
    return scanner;
}

static void destroy_jsonl_scanner(void *state)
{
    sumac_json_scanner *scanner = state;
    transition_cache_free(&scanner->cache);
    buffer_free(&scanner->name);
    free(scanner->run_end_bitmaps);
    free(scanner);
}

static bool scan_jsonl_window(void *state, sumac_window *window, sumac_batch *batch)
{
    sumac_json_scanner *scanner = state;
    return scanner->scan_lines(scanner, window, batch);
}

/* Adds the leaf names in `lines` to `leaves`. */
static void collect_leaves(sumac_text lines, sumac_column_set *leaves)
{
    sumac_arena arena = {};
    sumac_error error;
    sumac_json_scanner *scanner =
        create_jsonl_scanner(&(sumac_input_schema){}, &(sumac_binding){.arena = &arena}, &error);
    scanner->leaves = leaves;
    const char *starts[BATCH_ROWS + 1], *end = lines.data + lines.len;
    for (sumac_window window = {lines.data, end, end, true}; window.cursor < end;) {
        sumac_batch batch = {.capacity = BATCH_ROWS, .starts = starts, .arena = &arena, .error = &error};
        scan_jsonl_window(scanner, &window, &batch);
    }
    destroy_jsonl_scanner(scanner);
    arena_free(&arena);
}

/* Returns the value at the dotted `path` of `object`, or TEXT_NULL. */
static sumac_text find_nested_value(sumac_text object, sumac_text path, sumac_arena *arena)
{
    while (path.len)
        object = json_find_member(object, consume_until(&path, '.'), arena);
    return object;
}

/* An input that is one object around an array of objects is usually meant as the items of that array. */
static void add_records_note(sumac_text lines, const sumac_input_options *options, sumac_input_schema *schema,
                             sumac_arena *arena)
{
    constexpr size_t MAX_SEARCHED_COLUMNS = 32;
    sumac_text record, next, longest_name = TEXT_NULL;
    if (options->records_path || !lines_pop_nonblank(&lines, &record) || lines_pop_nonblank(&lines, &next))
        return;
    for (size_t i = 0, longest_len = 0; i < MIN(schema->column_count, MAX_SEARCHED_COLUMNS); i++) {
        sumac_text name = schema->columns[i].name, item;
        sumac_text array = find_nested_value(record, name, arena);
        sumac_json_iterator items = json_make_iterator(array, '[');
        if (!json_next_item(&items, &item) || item.data[0] != '{')
            continue;
        if (input_options_names_column(options, name))
            return;
        longest_name = array.len > longest_len ? name : longest_name;
        longest_len = MAX(longest_len, array.len);
    }
    if (!text_is_null(longest_name))
        *ARENA_PUSH(arena, schema->notes, schema->note_count) = arena_printf(
            arena, "it is one object, and so one row; --records '%.*s' reads a row for each item",
            TEXT_ARG(longest_name));
}

[[nodiscard]] static bool infer_jsonl_schema(sumac_sample *sample, const sumac_input_options *options,
                                             sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    (void)err;
    sumac_column_set leaves = {.schema = schema, .arena = arena};
    collect_leaves(sample->lines, &leaves);
    if (sample->is_complete)
        add_records_note(sample->lines, options, schema, arena);
    schema->is_open_ended = true;
    return true;
}

const sumac_input_format jsonl_format = {
    .detect = detect_jsonl,
    .infer_schema = infer_jsonl_schema,
    .create_scanner = create_jsonl_scanner,
    .destroy_scanner = destroy_jsonl_scanner,
    .scan = scan_jsonl_window,
};
