/* The cri and docker formats. A record's row is at its first fragment. See common/io/container_log.h. */
#include "worker/scan/lines/container.h"

#include "common/io/container_log.h"
#include "worker/scan/lines/line.h"

enum { FIELD_TIME, FIELD_STREAM, FIELD_LOG, FIELD_ATTRS, FIELD_COUNT };

constexpr size_t FRAGMENT_BYTES = 16 * KIB; /* the size at which runtimes split a message */
constexpr size_t MAX_TIME_LEN = sizeof "2024-03-05T14:00:01.123456789+01:00" - 1;

/* The progress through a group whose rows did not fit in one batch. Offsets are from the group's start. */
typedef struct {
    size_t len, next_offset;
    size_t joined_until[CONTAINER_STREAM_COUNT]; /* the end of each stream's last joined fragment */
} group_progress;

typedef struct {
    sumac_line_scanner line;
    sumac_format format;
    sumac_unescape_kernel_fn *unescape;
    group_progress group;
    sumac_buffer joined;
} container_scanner;

static void store_row(const container_scanner *scanner, const sumac_container_line *line, const char *start,
                      sumac_batch *batch)
{
    sumac_text *const *columns = scanner->line.columns;
    line_set_cell(columns[FIELD_TIME], batch->count, line->time);
    line_set_cell(columns[FIELD_STREAM], batch->count, line->stream);
    line_set_cell(columns[FIELD_LOG], batch->count, line->log);
    line_set_cell(columns[FIELD_ATTRS], batch->count, line->attrs);
    batch->starts[batch->count++] = start;
}

/* Splits a line in Docker's own layout from both ends. The caller still has to validate `line->log`. */
static bool split_docker_line(sumac_text text, sumac_container_line *line)
{
    const sumac_text prefix = TEXT("{\"log\":\""), middle = TEXT("\",\"stream\":\"stdout\",\"time\":\"");
    const char *end = text.data + text.len - 2;
    if (text.len < prefix.len + middle.len + 2 || !text_starts_with(text, prefix) ||
        memcmp(end, "\"}", 2) != 0)
        return false;
    size_t search_len = MIN(MAX_TIME_LEN + 1, text.len - 2 - prefix.len - middle.len + 1);
    const char *quote = memrchr(end - search_len, '"', search_len);
    if (!quote)
        return false;
    const char *log_end = quote + 1 - middle.len;
    if (memcmp(log_end, middle.data, middle.len) != 0 &&
        memcmp(log_end, "\",\"stream\":\"stderr\",\"time\":\"", middle.len) != 0)
        return false;
    line->time = text_from_range(quote + 1, end);
    line->stream = (sumac_text){log_end + strlen("\",\"stream\":\""), strlen("stdout")};
    line->attrs = TEXT_NULL;
    container_set_docker_log(line, text_from_range(text.data + prefix.len, log_end));
    return line->time.len && end[-1] != '\\';
}

static bool decode_log(const container_scanner *scanner, sumac_container_line *line, sumac_arena *arena)
{
    char *start = arena_alloc(arena, line->log.len + SUMAC_PADDING),
         *end = scanner->unescape(line->log, start);
    line->log = text_from_range(start, end ? end : start);
    return end != nullptr;
}

/* Returns true if `text` is a whole record, and then `line->log` is decoded. */
static bool parse_whole_record(const container_scanner *scanner, sumac_text text, sumac_container_line *line,
                               sumac_arena *arena)
{
    if (scanner->format == FORMAT_CRI)
        return container_parse_line(FORMAT_CRI, text, line) && !line->is_partial;
    if (LIKELY(split_docker_line(text, line) && !line->is_partial && decode_log(scanner, line, arena)))
        return true;
    return container_parse_line(FORMAT_DOCKER, text, line) && !line->is_partial &&
           decode_log(scanner, line, arena);
}

/* Parses the first line of a group, all of whose lines are valid, and removes it from `*lines`. */
static sumac_container_line pop_group_line(sumac_format format, sumac_text *lines)
{
    const char *next = line_find_next(lines->data, '\n');
    sumac_container_line line;
    if (!container_parse_line(format, line_from_range(lines->data, next), &line))
        line = (sumac_container_line){TEXT_NULL, TEXT_NULL, TEXT_NULL, .attrs = TEXT_NULL};
    *lines = text_from_range(next, lines->data + lines->len);
    return line;
}

/* Sets `first->log` to the whole message, which continues in `rest`. Returns the end of its last fragment. */
static const char *join_fragments(container_scanner *scanner, sumac_container_line *first, sumac_text rest,
                                  sumac_arena *arena)
{
    const char *end = rest.data;
    scanner->joined.len = 0;
    buffer_append_text(&scanner->joined, first->log);
    for (size_t gap = 0; first->is_partial && rest.len && gap < CONTAINER_MAX_GAP_LINES; gap++) {
        sumac_container_line line = pop_group_line(scanner->format, &rest);
        if (line.stream_index != first->stream_index)
            continue;
        buffer_append_text(&scanner->joined, line.log);
        first->is_partial = line.is_partial;
        end = rest.data;
        gap = SIZE_MAX;
    }
    first->log = arena_copy(arena, buffer_get_text(&scanner->joined));
    if (scanner->format == FORMAT_DOCKER)
        decode_log(scanner, first, arena);
    return end;
}

/* Stores rows of the group at the cursor. The cursor moves only once they have all been stored. */
static void scan_group(container_scanner *scanner, sumac_window *window, sumac_batch *batch)
{
    group_progress *group = &scanner->group;
    sumac_text rest = {window->cursor + group->next_offset, group->len - group->next_offset};
    while (rest.len && batch->count < batch->capacity) {
        const char *start = rest.data;
        sumac_container_line line = pop_group_line(scanner->format, &rest);
        size_t *joined_until = &group->joined_until[line.stream_index];
        if (start < window->cursor + *joined_until)
            continue;
        *joined_until = (size_t)(join_fragments(scanner, &line, rest, batch->arena) - window->cursor);
        store_row(scanner, &line, start, batch);
    }
    group->next_offset = group->len - rest.len;
    if (rest.len)
        return;
    batch->line_count += count_line_ends(window->cursor, rest.data, '\n');
    window->cursor = rest.data;
    *group = (group_progress){};
}

/* Receives only the lines that container_parse_line rejects, or that are valid once their prefix is ignored.
 */
static sumac_line_kind parse_irregular_line(sumac_line_scanner *line_scanner, sumac_text text,
                                            sumac_batch *batch)
{
    const container_scanner *scanner = (container_scanner *)line_scanner;
    sumac_container_line line;
    if (parse_whole_record(scanner, text, &line, batch->arena)) {
        store_row(scanner, &line, batch->starts[batch->count], batch);
        return LINE_SKIPPED;
    }
    return line_fail_malformed(batch, "Leave such lines out with --skip-bad.",
                               scanner->format == FORMAT_CRI
                                   ? "not a cri line: it does not start with a time, a stream, and P or F"
                                   : "not a docker line: it is no JSON object of log, stream and time");
}

static bool scan_container_window(void *state, sumac_window *window, sumac_batch *batch)
{
    container_scanner *scanner = state;
    bool ok = true;
    line_begin_batch(&scanner->line, batch);
    while (ok && window->cursor < window->limit && batch->count < batch->capacity) {
        const char *next = line_find_next(window->cursor, '\n');
        sumac_text text = line_from_range(window->cursor, next);
        sumac_container_line line;
        if (LIKELY(parse_whole_record(scanner, text, &line, batch->arena))) {
            store_row(scanner, &line, window->cursor, batch);
            batch->line_count++;
            window->cursor = next;
        } else if (!container_parse_line(scanner->format, text, &line)) {
            ok = line_scan_next(&scanner->line, window, batch);
        } else {
            if (!scanner->group.len)
                scanner->group.len = container_measure_group(
                    scanner->format, text_from_range(window->cursor, window->end), window->is_last);
            if (!scanner->group.len)
                break;
            scan_group(scanner, window, batch);
        }
    }
    line_end_batch(&scanner->line, batch);
    return ok;
}

/* Skips the rest of a group that the lines before the cursor leave open. */
static const char *guess_record_start(void *state, const char *lookbehind, const sumac_window *window)
{
    const container_scanner *scanner = state;
    const char *start =
        lookbehind + container_find_boundary(scanner->format, text_from_range(lookbehind, window->cursor));
    for (size_t len = 1; start < window->cursor && len; start += len)
        len = container_measure_group(scanner->format, text_from_range(start, window->end), true);
    return MAX(start, window->cursor);
}

static bool is_cri_line(sumac_text text)
{
    sumac_container_line line;
    return container_parse_line(FORMAT_CRI, text, &line);
}

static bool is_docker_line(sumac_text text)
{
    sumac_container_line line;
    return container_parse_line(FORMAT_DOCKER, text, &line);
}

static bool detect_cri_log(sumac_format, sumac_text lines)
{
    return lines_match_first_or_majority(lines, is_cri_line);
}

/* Lines that a log shipper has stripped of their line breaks are JSON Lines, not fragments of one record. */
static bool detect_docker_log(sumac_format, sumac_text lines)
{
    if (!lines_contain_marker(lines, 4 * FRAGMENT_BYTES, "\"stream\"") ||
        !lines_match_majority(lines, is_docker_line))
        return false;
    sumac_container_line line;
    for (sumac_text text; lines_pop_nonblank(&lines, &text);)
        if (container_parse_line(FORMAT_DOCKER, text, &line) &&
            (!line.is_partial || line.log.len >= FRAGMENT_BYTES))
            return true;
    return false;
}

[[nodiscard]] static bool infer_container_schema(sumac_sample *sample, const sumac_input_options *options,
                                                 sumac_input_schema *schema, sumac_arena *arena,
                                                 sumac_error *err)
{
    (void)options, (void)err;
    static const char *const names[FIELD_COUNT] = {"time", "stream", "log", "attrs"};
    sumac_text rest = sample->lines, text;
    sumac_container_line line;
    bool has_attrs = lines_pop_nonblank(&rest, &text) && container_parse_line(schema->format, text, &line) &&
                     line.attrs.len;
    line_add_columns(schema, names, FIELD_ATTRS + has_attrs, arena);
    return true;
}

[[nodiscard]] static void *create_container_scanner(const sumac_input_schema *schema,
                                                    const sumac_binding *binding, sumac_error *err)
{
    (void)err;
    container_scanner *scanner = ARENA_NEW(binding->arena, container_scanner);
    line_scanner_init(&scanner->line, parse_irregular_line,
                      &(sumac_input_schema){.column_count = MAX(schema->column_count, FIELD_COUNT)}, binding);
    scanner->format = schema->format;
    scanner->unescape = SIMD_SELECT(container_unescape);
    return scanner;
}

static void reset_container_scanner(void *scanner)
{
    ((container_scanner *)scanner)->group = (group_progress){};
}

static void destroy_container_scanner(void *scanner)
{
    buffer_free(&((container_scanner *)scanner)->joined);
}

#define CONTAINER_CALLBACKS                                                                                  \
    .infer_schema = infer_container_schema, .create_scanner = create_container_scanner,                      \
    .reset_scanner = reset_container_scanner, .destroy_scanner = destroy_container_scanner,                  \
    .scan = scan_container_window, .guess_record_start = guess_record_start,                                 \
    .lookbehind_bytes = 2 * FRAGMENT_BYTES

const sumac_input_format cri_format = {.detect = detect_cri_log, CONTAINER_CALLBACKS};
const sumac_input_format docker_format = {.detect = detect_docker_log, CONTAINER_CALLBACKS};
