/* The table-driven command-line parser of both programs. */
#pragma once

#include "common/base/arena.h"

typedef struct sumac_option sumac_option;

/* Parses `value` and stores it in `field`. Returns false and sets `err` if `value` is invalid. */
typedef bool sumac_value_parser_fn(const sumac_option *option, const char *value, void *field,
                                   sumac_arena *arena, sumac_error *err);

struct sumac_option {
    const char *name;
    /* The value's placeholder in help, or NULL for a flag. Shells complete paths for FILE and DIR. */
    const char *argument;
    unsigned command_mask;
    unsigned section; /* the group in which the help lists it */
    sumac_value_parser_fn *parse;
    size_t field_offset; /* the offset of its value in `target` */
    const char *help;
    char short_name;
    bool accepts_option_value; /* the next argument is its value, even if that names an option */
    /* Range of a numeric value. A `max_value` of 0 means no upper bound. */
    uint64_t min_value, max_value;
    /* Returns the allowed value at `index`, or NULL if `index` is out of range. */
    const char *(*get_choice)(size_t index);
    /* Space-separated option names. Any one option in `depends_on` satisfies the requirement. */
    const char *depends_on, *excludes;
};

typedef struct {
    const sumac_option *options;
    size_t option_count;
    unsigned command_mask; /* only options whose `command_mask` share a bit with this mask match */
    void *target;          /* the struct that receives the values */
    sumac_arena *arena;
} sumac_option_parser;

/* Returns true if `argument` has the syntax of an option. */
bool is_option_argument(const char *argument);
/* Returns the option that `argument` names, or nullptr. Sets *has_value if `argument` includes the value. */
const sumac_option *option_parser_find(const sumac_option_parser *parser, const char *argument,
                                       bool *has_value);
/*
 * Parses the option at argv[*index] into `target`, and advances *index if the value is the next argument. For
 * an unknown option, succeeds and sets *option to nullptr.
 */
[[nodiscard]] bool option_parser_consume(const sumac_option_parser *parser, int argc, char **argv, int *index,
                                         const sumac_option **option, sumac_error *err);

/* Starts the definition of a value parser. */
#define OPTION_PARSER(name)                                                                                  \
    bool name([[maybe_unused]] const sumac_option *option, [[maybe_unused]] const char *value, void *field,  \
              [[maybe_unused]] sumac_arena *arena, [[maybe_unused]] sumac_error *err)

sumac_value_parser_fn parse_flag, parse_string, parse_nonempty, parse_count;
/*
 * Stores `digits` * `multiplier` in `product`. A fraction is allowed if `multiplier` > 1. Returns false if
 * `digits` is malformed or the product exceeds INT64_MAX.
 */
[[nodiscard]] bool parse_scaled_number(sumac_text digits, uint64_t multiplier, uint64_t *product);
