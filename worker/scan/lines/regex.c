/* The --regex format: a PCRE2 pattern, with a column for each named group. */
#include "common/base/memory.h"
#include "common/base/utf8.h"
#include "worker/scan/lines/column_set.h"
#include "worker/scan/lines/multiline.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct {
    size_t number, field_index;
} regex_group;

typedef struct {
    sumac_multiline_scanner records;
    /* Logs may contain invalid UTF-8; such lines are matched with `byte_code`. */
    pcre2_code *utf8_code, *byte_code;
    pcre2_match_data *match_data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    regex_group *groups; /* the named groups; several may share a name */
    size_t group_count;
} regex_scanner;

[[nodiscard]] static pcre2_code *compile_pattern(const sumac_input_options *options, uint32_t flags,
                                                 sumac_error *err)
{
    const char *pattern = options->pattern;
    int error_code;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)(pattern ? pattern : ""), PCRE2_ZERO_TERMINATED,
                                     flags | PCRE2_DUPNAMES | (options->record_start ? PCRE2_DOTALL : 0),
                                     &error_code, &offset, nullptr);
    if (!code) {
        if (error_code == PCRE2_ERROR_HEAP_FAILED)
            fatal_exit_out_of_memory();
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(error_code, cause, sizeof cause);
        sumac_fail(err, SUMAC_EUSAGE, "The syntax is PCRE2's.", "--regex: %s at offset %zu",
                   (const char *)cause, offset);
    }
    return code;
}

/* Returns the names indexed by group number, empty for an unnamed group. They point into `code`. */
static sumac_text *list_group_names(const pcre2_code *code, uint32_t *group_count, sumac_arena *arena)
{
    uint32_t name_count, entry_size;
    PCRE2_SPTR entry;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, group_count);
    pcre2_pattern_info(code, PCRE2_INFO_NAMECOUNT, &name_count);
    pcre2_pattern_info(code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, &entry);
    sumac_text *names = ARENA_ARRAY(arena, sumac_text, ++*group_count);
    for (uint32_t i = 0; i < name_count; i++, entry += entry_size)
        names[entry[0] << 8 | entry[1]] = text_from_string((const char *)entry + 2);
    return names;
}

[[nodiscard]] static bool infer_regex_schema(sumac_sample *sample, const sumac_input_options *options,
                                             sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    (void)sample;
    pcre2_code *code = compile_pattern(options, PCRE2_UTF, err);
    if (!code)
        return false;
    uint32_t count;
    const sumac_text *names = list_group_names(code, &count, arena);
    sumac_column_set set = {.schema = schema, .arena = arena};
    for (uint32_t i = 0; i < count; i++)
        if (names[i].len)
            column_set_add(&set, names[i]);
    pcre2_code_free(code);
    return schema->column_count > 0 ||
           sumac_fail(err, SUMAC_EUSAGE, "Name a group for each column, as in (?<status>\\d+).",
                      "--regex has no named group");
}

static int match_line(const regex_scanner *scanner, sumac_text line)
{
    bool is_utf8 = utf8_is_valid(line);
    if (!is_utf8 && !scanner->byte_code)
        return PCRE2_ERROR_NOMATCH;
    return pcre2_match(is_utf8 ? scanner->utf8_code : scanner->byte_code, (PCRE2_SPTR)line.data, line.len, 0,
                       is_utf8 ? PCRE2_NO_UTF_CHECK : 0, scanner->match_data, scanner->context);
}

static sumac_line_kind report_match_error(int result, sumac_batch *batch)
{
    if (result == PCRE2_ERROR_NOMATCH)
        return line_fail_malformed(batch, "Change the pattern, or leave such lines out with --skip-bad.",
                                   "the line does not match --regex");
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(result, cause, sizeof cause);
    sumac_fail(batch->error, SUMAC_ELIMIT,
               "Simplify the pattern: anchor it with ^, and avoid nested repeats.",
               "--regex exceeded a matching limit on this line: %s", (const char *)cause);
    return LINE_MALFORMED;
}

static sumac_line_kind parse_regex_line(sumac_line_scanner *line_scanner, sumac_text line, sumac_batch *batch)
{
    const regex_scanner *scanner = (regex_scanner *)line_scanner;
    int result = match_line(scanner, line);
    if (result < 0)
        return report_match_error(result, batch);

    const size_t *offsets = pcre2_get_ovector_pointer(scanner->match_data);
    line_clear_row(batch, line_scanner->projection_count);
    for (size_t i = 0; i < scanner->group_count; i++) {
        regex_group group = scanner->groups[i];
        size_t start = offsets[2 * group.number], end = offsets[2 * group.number + 1];
        if (group.number < (size_t)result && start < end)
            line_set_cell(line_scanner->columns[group.field_index], batch->count,
                          (sumac_text){line.data + start, end - start});
    }
    return LINE_ROW;
}

[[nodiscard]] static void *create_regex_scanner(const sumac_input_schema *schema,
                                                const sumac_binding *binding, sumac_error *err)
{
    regex_scanner *scanner = ARENA_NEW(binding->arena, regex_scanner);
    if (!multiline_scanner_init(&scanner->records, parse_regex_line, schema, binding, err))
        return nullptr;
    scanner->utf8_code = compile_pattern(binding->options, PCRE2_UTF, err);
    if (!scanner->utf8_code) {
        multiline_destroy_scanner(scanner);
        return nullptr;
    }
    scanner->byte_code = compile_pattern(binding->options, 0, &(sumac_error){});
    pcre2_jit_compile(scanner->utf8_code, PCRE2_JIT_COMPLETE);
    pcre2_jit_compile(scanner->byte_code, PCRE2_JIT_COMPLETE);
    scanner->match_data = pcre2_match_data_create_from_pattern(scanner->utf8_code, nullptr);
    scanner->context = pcre2_match_context_create(nullptr);
    if (!scanner->match_data || !scanner->context)
        fatal_exit_out_of_memory();
    scanner->stack = pcre2_jit_stack_create(32 * KIB, 8 * MIB, nullptr);
    pcre2_jit_stack_assign(scanner->context, nullptr, scanner->stack);

    uint32_t count;
    const sumac_text *names = list_group_names(scanner->utf8_code, &count, binding->arena);
    for (uint32_t i = 0; i < count; i++)
        if (names[i].len)
            *ARENA_PUSH(binding->arena, scanner->groups, scanner->group_count) =
                (regex_group){i, input_schema_find_column(schema, names[i])};
    return scanner;
}

static void destroy_regex_scanner(void *state)
{
    regex_scanner *scanner = state;
    multiline_destroy_scanner(scanner);
    pcre2_code_free(scanner->utf8_code);
    pcre2_code_free(scanner->byte_code);
    pcre2_match_data_free(scanner->match_data);
    pcre2_match_context_free(scanner->context);
    pcre2_jit_stack_free(scanner->stack);
}

const sumac_input_format regex_format = {.infer_schema = infer_regex_schema,
                                         .create_scanner = create_regex_scanner,
                                         .destroy_scanner = destroy_regex_scanner,
                                         MULTILINE_CALLBACKS};
