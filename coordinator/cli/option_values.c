/* Parsers for option values. The caller prefixes error messages with the option's name. */
#include "common/io/decoder.h"
#include "coordinator/cli/options.h"
#include "coordinator/sql/parser/suggestion.h"

#include <ctype.h>
#include <inttypes.h>

OPTION_PARSER(parse_repeated)
{
    sumac_string_list *list = field;
    *ARENA_PUSH(arena, list->items, list->count) = value;
    return true;
}

OPTION_PARSER(parse_comma_list)
{
    split_comma_list(value, field, arena);
    return true;
}

OPTION_PARSER(parse_year)
{
    sumac_input_options *input = field;
    const char *dash = strchrnul(value, '-');
    uint64_t year = 0, month = 0;
    bool has_year = parse_scaled_number(text_from_range(value, dash), 1, &year) && year >= 1 && year <= 9999;
    bool has_month =
        *dash && parse_scaled_number(text_from_string(dash + 1), 1, &month) && month >= 1 && month <= 12;
    if (!has_year || (*dash && !has_month))
        return sumac_fail(err, SUMAC_EUSAGE, "Write 2024, or 2024-11 for the twelve months from November.",
                          "\"%s\" is not a year", value);
    input->year = (int32_t)year;
    input->first_month = (int32_t)month;
    return true;
}

OPTION_PARSER(parse_column_type)
{
    sumac_input_options *input = field;
    const char *format = strstr(value, "=time:"), *equals = format ? format : strrchr(value, '=');
    if (!equals || equals == value)
        return sumac_fail(err, SUMAC_EUSAGE, "Write it as in --type took=duration.",
                          "\"%s\" is not COLUMN=TYPE", value);
    sumac_declared_type *declared = ARENA_PUSH(arena, input->declared_types, input->declared_type_count);
    declared->name = arena_copy(arena, text_from_range(value, equals));
    return type_hints_parse_declaration(equals + 1, &declared->hints, err);
}

OPTION_PARSER(parse_size)
{
    static const char prefixes[] = "KMGT";
    uint64_t *size = field;
    sumac_text digits = {value, strspn(value, "0123456789.")};
    const char *suffix = value + digits.len + (value[digits.len] == ' ');
    const char *prefix = *suffix ? strchr(prefixes, toupper((unsigned char)*suffix)) : nullptr;
    uint64_t multiplier = prefix ? UINT64_C(1) << (10 * (prefix - prefixes + 1)) : 1;
    sumac_text remaining = text_from_string(suffix + (prefix != nullptr));
    bool is_valid_suffix = !remaining.len || text_equal_nocase(remaining, TEXT("b")) ||
                           (prefix && text_equal_nocase(remaining, TEXT("ib")));
    if (!is_valid_suffix || !parse_scaled_number(digits, multiplier, size))
        return sumac_fail(err, SUMAC_EUSAGE, "Write bytes, or a size such as 512K, 64M or 2G.",
                          "\"%s\" is not a size", value);
    bool use_mib = option->min_value >= MIB;
    return *size >= option->min_value ||
           sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s is below the minimum, %" PRIu64 "%s", value,
                      use_mib ? option->min_value / MIB : option->min_value, use_mib ? "M" : " byte");
}

void option_print_choices(const sumac_option *option, const char *separator, sumac_buffer *out)
{
    const char *choice;
    for (size_t i = 0; (choice = option->get_choice(i)); i++)
        buffer_printf(out, "%s%s", i ? separator : "", choice);
}

[[nodiscard]] static bool find_choice(const sumac_option *option, const char *value, size_t *index,
                                      sumac_error *err)
{
    sumac_suggestion suggestion = {.input = text_from_string(value)};
    const char *choice;
    for (*index = 0; (choice = option->get_choice(*index)); ++*index) {
        if (text_equal_nocase(text_from_string(choice), suggestion.input))
            return true;
        suggestion_add_candidate(&suggestion, text_from_string(choice));
    }
    sumac_buffer choices = {};
    option_print_choices(option, " ", &choices);
    sumac_fail(err, SUMAC_EUSAGE, nullptr, "\"%s\" is not one of: %.*s", value, (int)choices.len,
               choices.data);
    buffer_free(&choices);
    return suggestion.best_match.len && sumac_set_hint(err, "Did you mean %s?", suggestion.best_match.data);
}

/*
 * Returns the format at `index` among those that --from accepts. FORMAT_LOG_FORMAT and FORMAT_REGEX are
 * selected by separate options.
 */
static sumac_format get_selectable_format(size_t index)
{
    for (sumac_format format = FORMAT_CSV; format < FORMAT_COUNT; format++)
        if (format != FORMAT_LOG_FORMAT && format != FORMAT_REGEX && index-- == 0)
            return format;
    return FORMAT_COUNT;
}

const char *get_input_format_choice(size_t index)
{
    sumac_format format = get_selectable_format(index);
    return format < FORMAT_COUNT ? input_format_get_name(format) : nullptr;
}

OPTION_PARSER(parse_input_format)
{
    size_t index;
    if (!find_choice(option, value, &index, err))
        return false;
    *(sumac_format *)field = get_selectable_format(index);
    return true;
}

OPTION_PARSER(parse_choice)
{
    size_t index;
    if (!find_choice(option, value, &index, err))
        return false;
    *(const char **)field = option->get_choice(index);
    return true;
}

const char *get_percent_choice(size_t index)
{
    static const char *const choices[] = {"row", "column", "total"};
    return index < countof(choices) ? choices[index] : nullptr;
}

const char *get_decimal_choice(size_t index)
{
    static const char *const separators[] = {".", ","};
    return index < countof(separators) ? separators[index] : nullptr;
}

OPTION_PARSER(parse_decimal_separator)
{
    size_t index;
    if (!find_choice(option, value, &index, err))
        return false;
    *(sumac_number_style *)field = index ? NUMBER_STYLE_COMMA : NUMBER_STYLE_POINT;
    return true;
}

const char *get_column_order_choice(size_t index)
{
    static const char *const orders[] = {"sorted", "seen"};
    return index < countof(orders) ? orders[index] : nullptr;
}

OPTION_PARSER(parse_column_order)
{
    size_t index;
    if (!find_choice(option, value, &index, err))
        return false;
    *(bool *)field = index > 0;
    return true;
}

OPTION_PARSER(parse_delimiter)
{
    if (strcmp(value, "\\t") == 0 || text_equal_nocase(text_from_string(value), TEXT("tab")))
        value = "\t";
    if (strlen(value) != 1 || !isascii(*value) || strchr("\"\r\n", *value))
        return sumac_fail(err, SUMAC_EUSAGE, "For a longer separator, use --regex.",
                          "the value must be one ASCII character other than a quote or a line break");
    *(char *)field = *value;
    return true;
}

OPTION_PARSER(parse_encoding)
{
    sumac_decoder *decoder = decoder_new_iconv(value, err);
    if (!decoder)
        return false;
    decoder->close(decoder);
    return parse_nonempty(option, value, field, arena, err);
}
