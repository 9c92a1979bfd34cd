#include "coordinator/output/terminal.h"

#include "common/base/utf8.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

constexpr size_t DEFAULT_WIDTH = 80;
constexpr int EMOJI_SELECTOR = 0xfe0f;

bool terminal_supports_escapes(int fd)
{
    const char *name = getenv("TERM");
    return isatty(fd) && !(name && strcmp(name, "dumb") == 0);
}

bool terminal_has_colour(int fd)
{
    const char *no_color = getenv("NO_COLOR");
    return terminal_supports_escapes(fd) && !(no_color && *no_color);
}

size_t terminal_get_width(int fd)
{
    const char *columns = getenv("COLUMNS");
    long env_width = columns ? strtol(columns, nullptr, 10) : 0;
    if (env_width > 0)
        return (size_t)env_width;
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

/* Removes the first grapheme cluster from `*text` and returns its display width. */
static size_t consume_grapheme(sumac_text *text)
{
    int32_t state = 0, previous = -1;
    size_t width = 0;
    while (text->len) {
        size_t len;
        int32_t character = utf8_decode(*text, &len);
        if (character < 0)
            character = '?';
        if (previous >= 0 && utf8proc_grapheme_break_stateful(previous, character, &state))
            break;
        /* An Indic spacing vowel sign occupies one column, although utf8proc reports width 0. */
        bool is_spacing = utf8proc_category(character) == UTF8PROC_CATEGORY_MC;
        width += is_spacing || character == EMOJI_SELECTOR ? 1 : (size_t)utf8proc_charwidth(character);
        previous = character;
        text_advance(text, len);
    }
    return MIN(width, 2);
}

sumac_text terminal_truncate_text(sumac_text text, size_t max_width, size_t *width)
{
    size_t ascii_len = 0;
    while (ascii_len < text.len && (uint8_t)text.data[ascii_len] < 0x80)
        ascii_len++;
    if (ascii_len == text.len)
        return (sumac_text){text.data, *width = MIN(ascii_len, max_width)};
    sumac_text remaining = text;
    for (*width = 0; remaining.len;) {
        sumac_text after_grapheme = remaining;
        size_t next_width = *width + consume_grapheme(&after_grapheme);
        if (next_width > max_width)
            break;
        *width = next_width;
        remaining = after_grapheme;
    }
    return text_from_range(text.data, remaining.data);
}

size_t terminal_measure_text(sumac_text text)
{
    size_t width;
    terminal_truncate_text(text, SIZE_MAX, &width);
    return width;
}

void terminal_append_styled(sumac_buffer *out, const char *style, sumac_text text)
{
    if (style)
        buffer_append_text(out, text_from_string(style));
    buffer_append_text(out, text);
    if (style)
        buffer_append_text(out, TEXT(STYLE_RESET));
}

void terminal_append_repeated(sumac_buffer *out, sumac_text text, size_t count)
{
    while (count--)
        buffer_append_text(out, text);
}
