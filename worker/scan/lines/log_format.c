/* Compiles a template to parts and columns, and implements the kernel's slow paths. */
#include "worker/scan/lines/log_format.h"

constexpr size_t DETECTION_LINES = 64;

/* Each column is derived from the first entry whose variable occurs in the template. */
static const sumac_derived_column derived_columns[] = {
    {"time", "time_iso8601", DERIVE_VALUE},
    {"time", "time_local", DERIVE_VALUE},
    {"time", "msec", DERIVE_SECONDS},
    {"time", "time_ms", DERIVE_MILLISECONDS},
    {"time", "time_us", DERIVE_MICROSECONDS},
    {"method", "request", DERIVE_METHOD},
    {"method", "request_method", DERIVE_VALUE},
    {"path", "request", DERIVE_PATH},
    {"path", "request_uri", DERIVE_TARGET_PATH},
    {"path", "uri", DERIVE_VALUE},
    {"path", "document_uri", DERIVE_VALUE},
    {"query", "request", DERIVE_QUERY},
    {"query", "request_uri", DERIVE_TARGET_QUERY},
    {"query", "args", DERIVE_VALUE},
    {"query", "query_string", DERIVE_VALUE},
    {"protocol", "request", DERIVE_PROTOCOL},
    {"protocol", "server_protocol", DERIVE_VALUE},
    {"bytes", "body_bytes_sent", DERIVE_VALUE},
    {"bytes", "bytes_sent", DERIVE_VALUE},
    {"referer", "http_referer", DERIVE_VALUE},
    {"user_agent", "http_user_agent", DERIVE_VALUE},
    {"vhost", "host", DERIVE_VALUE},
    {"vhost", "server_name", DERIVE_VALUE},
    {"vhost", "http_host", DERIVE_VALUE},
};

static bool has_name(const sumac_log_variable *variable, const char *name)
{
    return text_equal(variable->name, text_from_string(name));
}

/* Returns an example value if `variable` has a fixed number of spaces and punctuation, else "". */
static sumac_text get_example_value(const sumac_log_variable *variable, sumac_arena *arena)
{
    if (variable->time_format.len) {
        sumac_buffer formatted = {};
        time_format_pattern(40 * TIME_DAY + 12 * 3600 * TIME_SECOND, variable->time_format, &(sumac_zone){},
                            &formatted);
        sumac_text example = arena_copy(arena, buffer_get_text(&formatted));
        buffer_free(&formatted);
        return example;
    }
    if (has_name(variable, "time_local"))
        return TEXT("05/Mar/2024:14:00:00 +0000");
    if (has_name(variable, "request"))
        return TEXT("GET target HTTP");
    return TEXT("");
}

static bool is_followed_by_port(const sumac_log_template *template, size_t index)
{
    const sumac_log_variable *variable = &template->variables[index], *next = variable + 1;
    return index + 1 < template->variable_count && text_equal(variable->suffix, TEXT(":")) &&
           strstr(next->name.data, "port") && !text_starts_with(next->suffix, TEXT(":"));
}

static bool is_followed_by_time(const sumac_log_template *template, size_t index)
{
    const sumac_log_variable *variable = &template->variables[index], *next = variable + 1;
    return index + 1 < template->variable_count && text_equal(variable->suffix, TEXT(" [")) &&
           has_name(next, "time_local") && !next->time_format.len;
}

static sumac_value_syntax get_value_syntax(const sumac_log_layout *layout, const sumac_log_template *template,
                                           size_t index)
{
    const sumac_log_variable *variable = &template->variables[index];
    if (word_list_contains(layout->optionally_quoted, variable->name))
        return SYNTAX_OPTIONAL_QUOTES;
    if (word_list_contains(layout->optionally_braced, variable->name))
        return SYNTAX_OPTIONAL_BRACES;
    if (has_name(variable, "remote_user") && is_followed_by_time(template, index))
        return SYNTAX_USER;
    if (text_starts_with(variable->suffix, TEXT("\"")) && !template->is_verbatim)
        return SYNTAX_QUOTED;
    if (has_name(variable, "is_args"))
        return SYNTAX_QUESTION_MARK;
    if (strstr(variable->name.data, "_addr") && is_followed_by_port(template, index))
        return SYNTAX_ADDRESS;
    bool is_list = text_starts_with(variable->name, TEXT("upstream_")) ||
                   has_name(variable, "http_x_forwarded_for") ||
                   has_name(variable, "proxy_add_x_forwarded_for");
    return is_list && text_starts_with(variable->suffix, TEXT(" ")) ? SYNTAX_LIST : SYNTAX_DEFAULT;
}

[[nodiscard]] static bool link_adjacent_parts(sumac_format_part *part, const sumac_format_part *next,
                                              sumac_error *err)
{
    const sumac_log_variable *second = &next->variable;
    part->next_delimiter = second->suffix.len ? second->suffix.data[0] : next->next_delimiter;
    if (has_name(second, "is_args"))
        part->next_first_byte = '?';
    else if (has_name(second, "uri") || has_name(second, "request_uri") || has_name(second, "document_uri"))
        part->next_first_byte = '/';
    return part->next_first_byte || part->syntax == SYNTAX_QUESTION_MARK ||
           sumac_fail(err, SUMAC_EUSAGE, "Name the two as one variable, or describe the lines with --regex.",
                      "--log-format: no delimiter separates the variables %.*s and %.*s",
                      TEXT_ARG(part->variable.name), TEXT_ARG(second->name));
}

[[nodiscard]] static bool build_parts(sumac_format_scanner *scanner, sumac_arena *arena, sumac_error *err)
{
    sumac_log_template template;
    const sumac_log_layout *layout = &scanner->layout;
    if (!template_parse(layout->pattern, &template, arena, err))
        return false;
    scanner->prefix = template.prefix;
    scanner->is_verbatim = template.is_verbatim;
    scanner->part_count = scanner->required_count = scanner->split_count = template.variable_count;
    scanner->parts = ARENA_ARRAY(arena, sumac_format_part, template.variable_count);
    for (size_t i = template.variable_count; i-- > 0;) {
        const sumac_log_variable *variable = &template.variables[i];
        sumac_format_part *part = &scanner->parts[i];
        *part =
            (sumac_format_part){*variable, get_value_syntax(layout, &template, i), .next_delimiter = '\n'};
        part->is_numeric = word_list_contains("status body_bytes_sent bytes_sent", variable->name) ||
                           word_list_contains(layout->numbers, variable->name) ||
                           (scanner->format && has_name(variable, "bytes"));
        if (word_list_contains(layout->last_required, variable->name))
            scanner->required_count = i;
        sumac_text example = get_example_value(variable, arena);
        for (size_t j = 0; j < example.len && variable->suffix.len == 1; j++)
            part->inner_delimiter_count += example.data[j] == variable->suffix.data[0];
        part->has_fast_path = variable->suffix.len > 0 && variable->suffix.len < 8 &&
                              !part->inner_delimiter_count && part->syntax != SYNTAX_ADDRESS;
        part->precedes_args = template.has_dashes && i + 2 < template.variable_count &&
                              part[1].syntax == SYNTAX_QUESTION_MARK && !part[1].variable.suffix.len;
        if (!variable->suffix.len && i + 1 < template.variable_count &&
            !link_adjacent_parts(part, part + 1, err))
            return false;
    }
    return true;
}

static bool has_column(const sumac_input_schema *schema, sumac_text name)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (text_equal(schema->columns[i].name, name))
            return true;
    return false;
}

static void add_column(sumac_format_scanner *scanner, sumac_input_schema *schema, sumac_text name,
                       sumac_column_source source, sumac_arena *arena)
{
    *ARENA_PUSH(arena, scanner->sources, scanner->source_count) = source;
    line_add_column(schema, name, arena);
}

static void add_derived_column(sumac_format_scanner *scanner, sumac_input_schema *schema,
                               const sumac_derived_column *derived, sumac_arena *arena)
{
    sumac_text name = text_from_string(derived->column);
    if (has_column(schema, name) || (scanner->layout.has_own_vhost && text_equal(name, TEXT("vhost"))))
        return;
    for (size_t i = 0; i < scanner->part_count; i++) {
        const sumac_log_variable *variable = &scanner->parts[i].variable;
        if (!is_loose_name_match(variable->name, text_from_string(derived->variable)))
            continue;
        add_column(
            scanner, schema, arena_copy(arena, name),
            (sumac_column_source){i, variable->time_format.len ? DERIVE_TIME_FORMAT : derived->derivation},
            arena);
        return;
    }
}

/* Adds a column for each variable, then the derived columns. Duplicates are named name_2, name_3, etc. */
bool log_format_compile(sumac_format_scanner *scanner, const sumac_log_layout *layout,
                        sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    scanner->layout = *layout;
    if (!build_parts(scanner, arena, err))
        return false;
    for (size_t part_index = 0; part_index < scanner->part_count; part_index++) {
        sumac_text base = scanner->parts[part_index].variable.name, name = base;
        if (word_list_contains(layout->hidden, base) ||
            (layout->last_required && text_equal(base, TEXT("_"))))
            continue;
        for (size_t suffix = 2; has_column(schema, name); suffix++)
            name = arena_printf(arena, "%s_%zu", base.data, suffix);
        add_column(scanner, schema, name, (sumac_column_source){part_index, DERIVE_VALUE}, arena);
    }
    for (size_t i = 0; i < countof(layout->derived) && layout->derived[i].column; i++)
        add_derived_column(scanner, schema, &layout->derived[i], arena);
    for (size_t i = 0; i < countof(derived_columns); i++)
        add_derived_column(scanner, schema, &derived_columns[i], arena);
    return true;
}

void log_format_bind(sumac_format_scanner *scanner, sumac_line_parser_fn *parse,
                     const sumac_input_schema *schema, const sumac_binding *binding)
{
    line_scanner_init(&scanner->line, parse, schema, binding);
    scanner->time_rules = &binding->options->time_rules;
    scanner->split_count = scanner->required_count;
    for (size_t i = 0; i < binding->projection_count; i++)
        if (binding->column_indexes[i] < scanner->source_count)
            scanner->split_count =
                MAX(scanner->split_count, scanner->sources[binding->column_indexes[i]].part_index + 1);
}

bool log_format_matches_majority(const sumac_log_layout *layout, sumac_text lines)
{
    sumac_arena arena = {};
    sumac_error error;
    sumac_format_scanner scanner = {.format = FORMAT_LOG_FORMAT, .layout = *layout};
    size_t line_count = 0, match_count = 0;
    bool is_valid = build_parts(&scanner, &arena, &error);
    for (sumac_text line; is_valid && line_count < DETECTION_LINES && lines_pop_nonblank(&lines, &line);
         line_count++)
        match_count +=
            SIMD_SELECT(log_format_parse)(&scanner.line, line, &(sumac_batch){.error = &error}) == LINE_ROW;
    arena_free(&arena);
    return match_count > 0 && 2 * match_count >= line_count;
}

[[nodiscard]] static bool parse_epoch(sumac_text value, sumac_time unit, sumac_time *time)
{
    const char *cursor = value.data, *end = cursor + value.len;
    for (*time = 0; cursor < end && is_digit(*cursor) && *time < INT64_MAX / 1000; cursor++)
        *time = *time * 10 + (*cursor - '0') * unit;
    if (cursor < end && *cursor == '.')
        for (cursor++; cursor < end && is_digit(*cursor); cursor++)
            *time += (*cursor - '0') * (unit /= 10);
    return value.len > 0 && cursor == end;
}

sumac_text log_format_normalize_time(sumac_format_scanner *scanner, sumac_column_source source,
                                     sumac_text value, sumac_arena *arena)
{
    if (source.derivation == DERIVE_UTC) {
        if (!value.len || !is_digit(value.data[value.len - 1]))
            return value;
        char *start = arena_alloc(arena, value.len + 1);
        *(char *)mempcpy(start, value.data, value.len) = 'Z';
        return (sumac_text){start, value.len + 1};
    }
    sumac_time time, unit = source.derivation == DERIVE_SECONDS        ? TIME_SECOND
                            : source.derivation == DERIVE_MILLISECONDS ? 1000
                                                                       : 1;
    sumac_text format = scanner->parts[source.part_index].variable.time_format;
    if (format.len ? !time_parse_pattern(value, format, &scanner->time_rules->zone, &time)
                   : !parse_epoch(value, unit, &time))
        return value;
    scanner->scratch.len = 0;
    time_format(time, &scanner->time_rules->zone, &scanner->scratch);
    return arena_copy(arena, buffer_get_text(&scanner->scratch));
}

sumac_line_kind log_format_fail_mismatch(const sumac_format_scanner *scanner, sumac_batch *batch,
                                         const char *reason, sumac_text detail)
{
    if (scanner->format) {
        sumac_fail(batch->error, SUMAC_EDATA,
                   "Give the server's own format with --log-format, or leave such lines out with --skip-bad.",
                   "the line is not in the %s format: %s \"%.*s\"", input_format_get_name(scanner->format),
                   reason, TEXT_ARG(detail));
        return LINE_MALFORMED;
    }
    sumac_fail(
        batch->error, SUMAC_EDATA,
        "Check --log-format against the server's configuration, or leave such lines out with --skip-bad.",
        "the line does not match --log-format: %s \"%.*s\"", reason, TEXT_ARG(detail));
    return LINE_MALFORMED;
}

[[nodiscard]] static bool infer_log_format_schema(sumac_sample *sample, const sumac_input_options *options,
                                                  sumac_input_schema *schema, sumac_arena *arena,
                                                  sumac_error *err)
{
    (void)sample;
    return log_format_compile(&(sumac_format_scanner){}, &(sumac_log_layout){.pattern = options->pattern},
                              schema, arena, err);
}

[[nodiscard]] static void *create_log_format_scanner(const sumac_input_schema *schema,
                                                     const sumac_binding *binding, sumac_error *err)
{
    sumac_format_scanner *scanner = ARENA_NEW(binding->arena, sumac_format_scanner);
    if (!log_format_compile(scanner, &(sumac_log_layout){.pattern = binding->options->pattern},
                            &(sumac_input_schema){}, binding->arena, err))
        return nullptr;
    log_format_bind(scanner, SIMD_SELECT(log_format_parse), schema, binding);
    return scanner;
}

void log_format_destroy_scanner(void *scanner)
{
    buffer_free(&((sumac_format_scanner *)scanner)->scratch);
}

const sumac_input_format log_format_format = {.infer_schema = infer_log_format_schema,
                                              .create_scanner = create_log_format_scanner,
                                              .destroy_scanner = log_format_destroy_scanner,
                                              .scan = line_scan_window};
