/* Terminal capabilities, text styles and display widths. */
#pragma once

#include "common/base/buffer.h"

#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_RED "\033[31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"
#define STYLE_BLUE "\033[34m"
#define STYLE_MAGENTA "\033[35m"
#define STYLE_CYAN "\033[36m"
#define STYLE_RESET "\033[0m"

/* Returns true if `fd` is a terminal that supports ANSI escape sequences. */
bool terminal_supports_escapes(int fd);
/* Returns true if `fd` supports escape sequences and NO_COLOR is unset or empty. */
bool terminal_has_colour(int fd);
/* Returns the terminal width in columns. */
size_t terminal_get_width(int fd);

/*
 * Returns the longest prefix of `text` that fits in `max_width` columns, and stores its width in `*width`.
 * `text` must be UTF-8 without control characters.
 */
sumac_text terminal_truncate_text(sumac_text text, size_t max_width, size_t *width);
size_t terminal_measure_text(sumac_text text);

/* Appends `text` to `out`, wrapped in `style` unless `style` is NULL. */
void terminal_append_styled(sumac_buffer *out, const char *style, sumac_text text);
void terminal_append_repeated(sumac_buffer *out, sumac_text text, size_t count);
