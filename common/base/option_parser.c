#include "common/base/option_parser.h"

#include <ctype.h>
#include <inttypes.h>

bool is_option_argument(const char *argument)
{
    /* A query that starts with a `--` comment has a space before any equals sign. */
    size_t len = strcspn(argument, "= \t\r\n");
    return argument[0] == '-' && argument[1] &&
           (argument[1] != '-' || !argument[len] || argument[len] == '=');
}

/* Returns the length of the option's name in `argument`, including its dashes. */
static size_t get_name_length(const char *argument)
{
    return argument[1] == '-' ? strcspn(argument, "=") : 2;
}

static const sumac_option *find_long_option(const sumac_option_parser *parser, const char *name,
                                            unsigned commands)
{
    sumac_text requested = {name, strcspn(name, "=")};
    for (const sumac_option *option = parser->options; option < parser->options + parser->option_count;
         option++)
        if ((option->command_mask & commands) && text_equal(text_from_string(option->name), requested))
            return option;
    return nullptr;
}

const sumac_option *option_parser_find(const sumac_option_parser *parser, const char *argument,
                                       bool *has_value)
{
    *has_value = argument[get_name_length(argument)] != '\0';
    if (argument[1] == '-')
        return find_long_option(parser, argument + 2, parser->command_mask);
    /* -output is a typo for --output, and must not write a file named "utput". */
    if (*has_value && find_long_option(parser, argument + 1, ~0U))
        return nullptr;
    for (const sumac_option *option = parser->options; option < parser->options + parser->option_count;
         option++)
        if ((option->command_mask & parser->command_mask) && option->short_name == argument[1])
            return *has_value && !option->argument ? nullptr : option;
    return nullptr;
}

bool option_parser_consume(const sumac_option_parser *parser, int argc, char **argv, int *index,
                           const sumac_option **option, sumac_error *err)
{
    const char *argument = argv[*index];
    bool has_value;
    const sumac_option *match = *option = option_parser_find(parser, argument, &has_value);
    if (!match)
        return true;
    if (has_value && !match->argument)
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "--%s takes no value", match->name);
    const char *value = has_value ? argument + get_name_length(argument) + (argument[1] == '-') : nullptr;
    if (!has_value && match->argument) {
        value = ++*index < argc ? argv[*index] : nullptr;
        if (!value || (!match->accepts_option_value && strncmp(value, "--", 2) == 0 &&
                       find_long_option(parser, value + 2, ~0U)))
            return sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s needs a value: %s", argument, match->argument);
    }
    return match->parse(match, value, (char *)parser->target + match->field_offset, parser->arena, err) ||
           sumac_add_context(err, "--%s", match->name);
}

OPTION_PARSER(parse_flag)
{
    *(bool *)field = true;
    return true;
}

OPTION_PARSER(parse_string)
{
    *(const char **)field = value;
    return true;
}

OPTION_PARSER(parse_nonempty)
{
    *(const char **)field = value;
    return *value || sumac_fail(err, SUMAC_EUSAGE, nullptr, "the value is empty");
}

bool parse_scaled_number(sumac_text digits, uint64_t multiplier, uint64_t *product)
{
    sumac_u128 value = 0;
    sumac_u128 divisor = 1;
    const char *point = multiplier > 1 ? memchr(digits.data, '.', digits.len) : nullptr;
    if (digits.len == (point != nullptr) || digits.len > 20)
        return false;
    for (const char *cursor = digits.data; cursor < digits.data + digits.len; cursor++) {
        if (cursor == point)
            continue;
        if (!isdigit((unsigned char)*cursor))
            return false;
        value = value * 10 + (unsigned)(*cursor - '0');
        divisor *= point && cursor > point ? 10 : 1;
    }
    value = value * multiplier / divisor;
    *product = (uint64_t)value;
    return value <= INT64_MAX;
}

OPTION_PARSER(parse_count)
{
    uint64_t *count = field;
    if (parse_scaled_number(text_from_string(value), 1, count) && *count >= option->min_value &&
        (!option->max_value || *count <= option->max_value))
        return true;
    if (option->max_value)
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "\"%s\" is not an integer from %" PRIu64 " to %" PRIu64,
                          value, option->min_value, option->max_value);
    return sumac_fail(err, SUMAC_EUSAGE, nullptr, "\"%s\" is not an integer of at least %" PRIu64, value,
                      option->min_value);
}
