#include "worker/scan/embedded.h"

#include "common/plan/late_fields.h"
#include "common/value/json.h"

/* A projected name that a parsed column supplies. */
typedef struct {
    size_t projection_index;
    bool is_shared; /* an earlier scanner also writes this cell, and its value wins unless it is NULL */
} field_route;

typedef struct {
    sumac_format format;
    sumac_text column_name;
    void *scanner;       /* NULL if no field is projected */
    size_t source_index; /* the projection index of the column's text */
    field_route *routes; /* one for each name in `binding` */
    sumac_binding binding;
    sumac_text **cells;
    sumac_buffer lines;
} column_parser;

struct sumac_embedded_scanner {
    column_parser *parsers;
    size_t parser_count;
    bool *is_seen;
    const char **starts;
};

/* Returns the name of the field of `parsed` that `name` refers to, or TEXT_NULL if it refers to none. */
static sumac_text get_field_name(const sumac_input_schema *schema, const sumac_parsed_column *parsed,
                                 sumac_text name)
{
    size_t index = input_schema_find_column(schema, name), len = parsed->name.len;
    if (index >= parsed->first_column + parsed->field_count && index < parsed->end_column)
        return name;
    if (name.len > len + 1 && name.data[len] == '.' &&
        text_equal_nocase((sumac_text){name.data, len}, parsed->name))
        return text_skip(name, len + 1);
    return index == COLUMN_NONE ? name : TEXT_NULL;
}

[[nodiscard]] static bool create_field_scanner(column_parser *parser, const sumac_input_schema *schema,
                                               const sumac_parsed_column *parsed, size_t batch_capacity,
                                               sumac_error *err)
{
    sumac_binding *binding = &parser->binding;
    sumac_input_schema fields = {.format = parsed->format,
                                 .line_end = '\n',
                                 .format_state = parsed->format_state,
                                 .column_count = parsed->field_count};
    fields.columns = ARENA_ARRAY(binding->arena, sumac_input_column, fields.column_count);
    for (size_t i = 0; i < fields.column_count; i++)
        fields.columns[i].name =
            text_skip(schema->columns[parsed->first_column + i].name, parsed->name.len + 1);
    size_t *column_indexes = ARENA_ARRAY(binding->arena, size_t, binding->projection_count);
    parser->cells = ARENA_ARRAY(binding->arena, sumac_text *, binding->projection_count);
    for (size_t i = 0; i < binding->projection_count; i++) {
        column_indexes[i] = input_schema_find_column(&fields, binding->projection[i]);
        parser->cells[i] = ARENA_ARRAY(binding->arena, sumac_text, batch_capacity + 1);
        for (size_t row = 0; row < batch_capacity; row++)
            parser->cells[i][row] = TEXT_NULL;
    }
    binding->column_indexes = column_indexes;
    binding->is_seen = ARENA_ARRAY(binding->arena, bool, binding->projection_count);
    for (size_t i = 0; i < binding->projection_count; i++)
        binding->is_seen[i] = column_indexes[i] != COLUMN_NONE;
    parser->scanner = format_find(parsed->format)->create_scanner(&fields, binding, err);
    return parser->scanner != nullptr;
}

/* Routes the projected names to `parser`. Parsers are bound last to first, because one may read another's
 * field. */
static void route_fields(column_parser *parser, const sumac_input_schema *schema,
                         const sumac_parsed_column *parsed, const sumac_binding *outer)
{
    sumac_text *names = ARENA_ARRAY(outer->arena, sumac_text, outer->projection_count);
    parser->format = parsed->format;
    parser->column_name = arena_copy(outer->arena, parsed->name);
    parser->routes = ARENA_ARRAY(outer->arena, field_route, outer->projection_count);
    parser->binding = (sumac_binding){.options = outer->options, .projection = names, .arena = outer->arena};
    for (size_t i = 0; i < outer->projection_count; i++) {
        sumac_text name = get_field_name(schema, parsed, outer->projection[i]);
        if (text_is_null(name))
            continue;
        parser->routes[parser->binding.projection_count].projection_index = i;
        names[parser->binding.projection_count++] = name;
    }
}

static void mark_shared_routes(sumac_embedded_scanner *scanner, const sumac_input_schema *schema,
                               const sumac_binding *binding)
{
    bool *is_written = ARENA_ARRAY(binding->arena, bool, binding->projection_count);
    for (size_t i = 0; i < binding->projection_count; i++)
        is_written[i] = schema->is_open_ended || binding->column_indexes[i] != COLUMN_NONE;
    for (column_parser *parser = scanner->parsers; parser < scanner->parsers + scanner->parser_count;
         parser++) {
        for (field_route *route = parser->routes; route < parser->routes + parser->binding.projection_count;
             route++) {
            route->is_shared = is_written[route->projection_index];
            is_written[route->projection_index] = true;
        }
    }
}

sumac_embedded_scanner *embedded_scanner_new(sumac_input_schema *schema, sumac_binding *binding,
                                             size_t batch_capacity, sumac_error *err)
{
    sumac_arena *arena = binding->arena;
    sumac_embedded_scanner *scanner = ARENA_NEW(arena, sumac_embedded_scanner);
    *scanner = (sumac_embedded_scanner){ARENA_ARRAY(arena, column_parser, schema->parsed_count),
                                        schema->parsed_count, binding->is_seen,
                                        ARENA_ARRAY(arena, const char *, batch_capacity + 1)};
    sumac_text *projection = ARENA_ARRAY(arena, sumac_text, binding->projection_count + schema->parsed_count);
    for (size_t i = 0; i < binding->projection_count; i++)
        projection[i] = binding->projection[i];
    binding->projection = projection;
    for (size_t i = schema->parsed_count; i-- > 0;) {
        column_parser *parser = &scanner->parsers[i];
        route_fields(parser, schema, &schema->parsed[i], binding);
        if (!parser->binding.projection_count)
            continue;
        if (!create_field_scanner(parser, schema, &schema->parsed[i], batch_capacity, err)) {
            embedded_scanner_destroy(&scanner);
            return nullptr;
        }
        projection[parser->source_index = binding->projection_count++] =
            arena_copy(arena, schema->parsed[i].name);
    }
    size_t *column_indexes = ARENA_ARRAY(arena, size_t, binding->projection_count);
    for (size_t i = 0; i < binding->projection_count; i++) {
        size_t index = input_schema_find_column(schema, projection[i]);
        column_indexes[i] = index < schema->parsed[0].first_column ? index : COLUMN_NONE;
    }
    binding->column_indexes = column_indexes;
    schema->column_count = schema->parsed[0].first_column;
    schema->is_open_ended = schema->parsed[0].is_source_open_ended;
    mark_shared_routes(scanner, schema, binding);
    return scanner;
}

void embedded_scanner_destroy(sumac_embedded_scanner **scanner)
{
    for (size_t i = 0; *scanner && i < (*scanner)->parser_count; i++) {
        column_parser *parser = &(*scanner)->parsers[i];
        if (parser->scanner && format_find(parser->format)->destroy_scanner)
            format_find(parser->format)->destroy_scanner(parser->scanner);
        buffer_free(&parser->lines);
    }
    *scanner = nullptr;
}

bool embedded_append_line(sumac_buffer *lines, sumac_text cell, sumac_format format)
{
    const char *end = cell.data + cell.len, *first = json_skip_space(cell.data, end);
    if (first == end || (format == FORMAT_JSONL && *first != '{'))
        return false;
    size_t len = (size_t)(end - first);
    char *start = memcpy(buffer_reserve(lines, len + 1), first, len);
    for (char *line_end = start; (line_end = memchr(line_end, '\n', (size_t)(start + len - line_end)));)
        *line_end = ' ';
    start[len] = '\n';
    lines->len += len + 1;
    return true;
}

/* Scans `parser->lines`, skipping the malformed ones. Returns the number of rows. */
static size_t scan_lines(column_parser *parser, const char **starts, const sumac_batch *outer)
{
    const char *end = memset(buffer_reserve(&parser->lines, 0), 0, SUMAC_PADDING);
    sumac_error ignored;
    sumac_batch batch = {.capacity = outer->capacity,
                         .cells = parser->cells,
                         .starts = starts,
                         .arena = outer->arena,
                         .error = &ignored};
    for (sumac_window window = {parser->lines.data, end, end, true}; window.cursor < end;)
        format_find(parser->format)->scan(parser->scanner, &window, &batch);
    return batch.count;
}

/* Returns the cell of late fields `outer`, followed by those in `inner` as fields of the parsed column. */
static sumac_text append_late_fields(const column_parser *parser, sumac_text outer, sumac_text inner,
                                     sumac_arena *arena)
{
    sumac_buffer packed = {};
    buffer_append_text(&packed, outer);
    sumac_cursor in = cursor_from_text(inner);
    for (sumac_late_field field; unpack_late_field(&in, &field);) {
        field.parsed_column = parser->column_name;
        pack_late_field(&packed, &field);
    }
    sumac_text cell = arena_copy(arena, buffer_get_text(&packed));
    buffer_free(&packed);
    return cell;
}

static void parse_column(sumac_embedded_scanner *scanner, column_parser *parser, const sumac_batch *batch)
{
    uint16_t rows[BATCH_ROWS] = {};
    size_t line_offsets[BATCH_ROWS], line_count = 0;
    parser->lines.len = 0;
    for (size_t row = 0; row < batch->count; row++) {
        rows[line_count] = (uint16_t)row;
        line_offsets[line_count] = parser->lines.len;
        line_count +=
            embedded_append_line(&parser->lines, batch->cells[parser->source_index][row], parser->format);
    }
    size_t count = scan_lines(parser, scanner->starts, batch), matched_count = 0;
    for (size_t line = 0; count < line_count && line < line_count && matched_count < count; line++)
        if (parser->lines.data + line_offsets[line] == scanner->starts[matched_count])
            rows[matched_count++] = rows[line];

    for (size_t i = 0; i < parser->binding.projection_count; i++) {
        field_route route = parser->routes[i];
        sumac_text *cells = batch->cells[route.projection_index];
        scanner->is_seen[route.projection_index] |= parser->binding.is_seen[i];
        bool lists_late_fields = column_lists_late_fields(parser->binding.projection[i]);
        for (size_t row = 0;
             !route.is_shared && (count < batch->count || lists_late_fields) && row < batch->count; row++)
            cells[row] = TEXT_NULL;
        for (size_t j = 0; lists_late_fields && j < count; j++)
            if (parser->cells[i][j].len)
                cells[rows[j]] =
                    append_late_fields(parser, cells[rows[j]], parser->cells[i][j], batch->arena);
        for (size_t j = 0; !lists_late_fields && j < count; j++)
            if (!route.is_shared || text_is_null(cells[rows[j]]))
                cells[rows[j]] = parser->cells[i][j];
    }
}

void embedded_scan_batch(sumac_embedded_scanner *scanner, const sumac_batch *batch)
{
    for (size_t i = 0; i < scanner->parser_count; i++)
        if (scanner->parsers[i].scanner)
            parse_column(scanner, &scanner->parsers[i], batch);
}

sumac_text embedded_get_lines(const sumac_embedded_scanner *scanner, size_t parsed_index)
{
    return buffer_get_text(&scanner->parsers[parsed_index].lines);
}
