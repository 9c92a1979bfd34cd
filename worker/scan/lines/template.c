#include "worker/scan/lines/template.h"

#include "common/base/buffer.h"
#include "worker/scan/lines/line.h"

#include <ctype.h>
#include <limits.h>

#define PASTE_HINT                                                                                           \
    "Paste nginx's log_format or Apache's LogFormat in single quotes, to prevent shell expansion."

typedef struct {
    sumac_log_template *template;
    sumac_buffer literal; /* the text since the last variable */
    sumac_arena *arena;
} template_builder;

/* Configuration file syntax */

static const char *skip_space(const char *cursor)
{
    for (;; cursor++) {
        if (*cursor == '#')
            cursor = strchrnul(cursor, '\n');
        if (!isspace((unsigned char)*cursor) &&
            !(cursor[0] == '\\' && (cursor[1] == '\n' || cursor[1] == '\r')))
            return cursor;
    }
}

static bool is_quote(char byte)
{
    return byte == '"' || byte == '\'';
}

static const char *skip_word(const char *cursor)
{
    const char *closing = is_quote(*cursor) ? strchr(cursor + 1, *cursor) : nullptr;
    return skip_space(closing ? closing + 1 : cursor + strcspn(cursor, " \t\r\n"));
}

static bool starts_with_word(const char *cursor, const char *word)
{
    return strncasecmp(cursor, word, strlen(word)) == 0 && isspace((unsigned char)cursor[strlen(word)]);
}

/* Appends the unescaped text up to `terminator` or the end of the string. Returns the end position. */
static const char *append_unescaped(const char *cursor, char terminator, sumac_buffer *out)
{
    for (; *cursor && *cursor != terminator; cursor++) {
        char byte = *cursor;
        if (byte == '\\' && cursor[1] == '\n') {
            cursor++;
            continue;
        }
        if (byte == '\\' && (is_quote(cursor[1]) || cursor[1] == '\\' || cursor[1] == 't'))
            byte = *++cursor == 't' ? '\t' : *cursor;
        buffer_append_byte(out, byte);
    }
    return cursor;
}

/* Concatenates adjacent quoted strings. Returns the position after them, or NULL on an unclosed quote. */
static const char *append_quoted_strings(const char *cursor, sumac_buffer *out)
{
    while (is_quote(*cursor)) {
        cursor = append_unescaped(cursor + 1, *cursor, out);
        if (!*cursor)
            return nullptr;
        cursor = skip_space(cursor + 1);
    }
    return cursor;
}

/* Returns true if the outer quotes are configuration syntax. In `"$request" "$status"` they are literals. */
static bool has_config_quotes(const char *start, const char *rest, sumac_text joined)
{
    if (!rest || rest == start || strpbrk(rest, "$%\"'"))
        return false;
    if (*start == '\'' || *rest == ';' || strstr(start, "\\\""))
        return true;
    return strchr(start + 1, '"') == strrchr(start, '"') && joined.len > 0 &&
           memchr(joined.data, ' ', joined.len);
}

[[nodiscard]] static bool extract_format_string(const char *pattern, sumac_buffer *out, bool *is_verbatim,
                                                sumac_error *err)
{
    const char *cursor = pattern + strspn(pattern, " \t\r\n");
    bool is_nginx = starts_with_word(cursor, "log_format");
    if (!is_nginx && !starts_with_word(cursor, "LogFormat") && !starts_with_word(cursor, "CustomLog")) {
        const char *rest = append_quoted_strings(cursor, out);
        if (!has_config_quotes(cursor, rest, buffer_get_text(out))) {
            out->len = 0;
            append_unescaped(pattern, '\0', out);
        }
        return true;
    }
    if (!starts_with_word(cursor, "LogFormat"))
        cursor = skip_word(cursor);
    cursor = skip_word(cursor);
    *is_verbatim = is_nginx && starts_with_word(cursor, "escape=none");
    if (is_nginx && strncmp(cursor, "escape=", strlen("escape=")) == 0)
        cursor = skip_word(cursor);
    if (!is_quote(*cursor))
        append_unescaped(cursor, ';', out);
    return append_quoted_strings(cursor, out) ||
           sumac_fail(err, SUMAC_EUSAGE, PASTE_HINT, "--log-format: a quote is not closed");
}

/* Variables */

static sumac_log_variable *get_last_variable(const template_builder *builder)
{
    return builder->template->variable_count
               ? &builder->template->variables[builder->template->variable_count - 1]
               : nullptr;
}

static void end_literal(template_builder *builder)
{
    sumac_log_variable *last = get_last_variable(builder);
    buffer_reserve(&builder->literal, 0);
    *(last ? &last->suffix : &builder->template->prefix) =
        arena_copy(builder->arena, buffer_get_text(&builder->literal));
    builder->literal.len = 0;
}

static sumac_log_variable *add_variable(template_builder *builder, sumac_text name)
{
    end_literal(builder);
    sumac_log_variable *variable =
        ARENA_PUSH(builder->arena, builder->template->variables, builder->template->variable_count);
    variable->name = arena_copy(builder->arena, name);
    return variable;
}

static size_t measure_name(const char *cursor, bool has_braces)
{
    size_t len = 0;
    while (isalnum((unsigned char)cursor[len]) || cursor[len] == '_' ||
           (has_braces && (cursor[len] == '-' || cursor[len] == ':')))
        len++;
    return len;
}

/* Matches $name or ${name} and sets `*name`. Returns the length of the match, or 0. */
static size_t match_nginx_variable(const char *cursor, sumac_text *name)
{
    if (*cursor != '$')
        return 0;
    size_t has_braces = cursor[1] == '{';
    *name = (sumac_text){cursor + 1 + has_braces, measure_name(cursor + 1 + has_braces, has_braces)};
    return name->len && (!has_braces || name->data[name->len] == '}') ? 1 + name->len + 2 * has_braces : 0;
}

static bool is_nginx_format(const char *format)
{
    sumac_text name;
    for (const char *cursor = format; *cursor; cursor++)
        if (match_nginx_variable(cursor, &name))
            return true;
    return false;
}

static void parse_nginx_format(template_builder *builder, const char *cursor)
{
    while (*cursor) {
        sumac_text name;
        size_t len = match_nginx_variable(cursor, &name);
        if (len)
            add_variable(builder, name);
        else
            buffer_append_byte(&builder->literal, *cursor);
        cursor += MAX(len, 1);
    }
}

/* The argument "*" matches any argument, which is then appended to `name`. */
static const struct {
    const char *code, *argument, *name;
} directives[] = {
    {"a", "", "remote_addr"},
    {"a", "c", "peer_addr"},
    {"A", "", "server_addr"},
    {"b", "", "body_bytes_sent"},
    {"B", "", "body_bytes_sent"},
    {"C", "*", "cookie_"},
    {"D", "", "request_time_us"},
    {"e", "*", ""},
    {"f", "", "request_filename"},
    {"h", "", "remote_addr"},
    {"h", "c", "peer_host"},
    {"H", "", "server_protocol"},
    {"i", "*", "http_"},
    {"I", "", "request_length"},
    {"k", "", "keepalive_requests"},
    {"l", "", "remote_logname"},
    {"L", "", "log_id"},
    {"L", "c", "connection_log_id"},
    {"m", "", "request_method"},
    {"n", "*", ""},
    {"o", "*", "sent_http_"},
    {"O", "", "bytes_sent"},
    {"p", "", "server_port"},
    {"p", "canonical", "server_port"},
    {"p", "*", "port_"},
    {"P", "", "pid"},
    {"P", "*", ""},
    {"q", "", "args"},
    {"r", "", "request"},
    {"R", "", "handler"},
    {"s", "", "status"},
    {"S", "", "bytes_transferred"},
    {"t", "sec", "msec"},
    {"t", "msec", "time_ms"},
    {"t", "usec", "time_us"},
    {"T", "", "request_time"},
    {"T", "s", "request_time"},
    {"T", "*", "request_time_"},
    {"u", "", "remote_user"},
    {"U", "", "uri"},
    {"v", "", "server_name"},
    {"V", "", "host"},
    {"x", "*", ""},
    {"c", "*", "ssl_"},
    {"X", "", "connection_status"},
    {"^FB", "", "first_byte_us"},
    {"^ti", "*", "trailer_"},
    {"^to", "*", "sent_trailer_"},
};

/* Appends `argument` to `prefix` in nginx's header style: lower case, with underscores. */
static sumac_text build_variable_name(const char *prefix, sumac_text argument, sumac_arena *arena)
{
    size_t len = strlen(prefix);
    char *name = memcpy(arena_alloc(arena, len + argument.len), prefix, len);
    for (size_t i = 0; i < argument.len; i++)
        name[len++] =
            isalnum((unsigned char)argument.data[i]) ? (char)tolower((unsigned char)argument.data[i]) : '_';
    return (sumac_text){name, len};
}

/* Expands the strftime codes %c, %r and %x, which have different meanings in a query. */
static sumac_text expand_time_codes(sumac_text format, sumac_arena *arena)
{
    static const char *const expansions[UCHAR_MAX + 1] = {
        ['c'] = "%a %b %e %T %Y", ['r'] = "%I:%M:%S %p", ['x'] = "%D"};
    sumac_buffer expanded = {};
    for (size_t len; format.len; text_advance(&format, len)) {
        len = format.data[0] == '%' ? MIN(format.len, 2) : 1;
        const char *expansion = len == 2 ? expansions[(uint8_t)format.data[1]] : nullptr;
        buffer_append_text(&expanded,
                           expansion ? text_from_string(expansion) : (sumac_text){format.data, len});
    }
    sumac_text codes = arena_copy(arena, buffer_get_text(&expanded));
    buffer_free(&expanded);
    return codes;
}

/* Returns true if a directive continues the preceding time, as in %{%T}t.%{msec_frac}t %{%z}t. */
static bool is_time_continuation(const template_builder *builder)
{
    return get_last_variable(builder) && get_last_variable(builder)->time_format.len &&
           builder->literal.len <= 1;
}

static void add_time_format(template_builder *builder, sumac_text format)
{
    /* A repeated format starts a second timestamp, as in %{begin:%T}t %{end:%T}t. */
    if (!is_time_continuation(builder) || text_equal(get_last_variable(builder)->time_format, format)) {
        add_variable(builder, TEXT("time_local"))->time_format = format;
        return;
    }
    sumac_log_variable *last = get_last_variable(builder);
    last->time_format = arena_printf(builder->arena, "%s%.*s%s", last->time_format.data,
                                     (int)builder->literal.len, builder->literal.data, format.data);
    builder->literal.len = 0;
}

/* Merges a fraction into the preceding seconds. Without them it becomes an ordinary variable. */
static void add_fraction(template_builder *builder, sumac_text name)
{
    const sumac_log_variable *last = get_last_variable(builder);
    if (is_time_continuation(builder))
        add_time_format(builder, name.data[0] == 'm' ? TEXT("%g") : TEXT("%f"));
    else if (last && text_equal(last->name, TEXT("msec")) &&
             text_equal(buffer_get_text(&builder->literal), TEXT(".")))
        builder->literal.len = 0;
    else
        add_variable(builder, name);
}

static void add_time(template_builder *builder, sumac_text format)
{
    if (text_equal(format, TEXT("msec_frac")) || text_equal(format, TEXT("usec_frac"))) {
        add_fraction(builder, format);
    } else if (format.len) {
        add_time_format(builder, expand_time_codes(format, builder->arena));
    } else {
        buffer_append_byte(&builder->literal, '[');
        add_variable(builder, TEXT("time_local"));
        buffer_append_byte(&builder->literal, ']');
    }
}

static bool add_directive(template_builder *builder, sumac_text code, sumac_text argument)
{
    bool is_time = text_equal(code, TEXT("t"));
    sumac_text rest = argument, qualifier = consume_until(&rest, ':');
    if (is_time && (text_equal(qualifier, TEXT("begin")) || text_equal(qualifier, TEXT("end"))))
        argument = rest;
    if (text_equal(code, TEXT("q"))) /* %q includes the question mark */
        add_variable(builder, TEXT("is_args"));
    for (size_t i = 0; i < countof(directives); i++) {
        bool is_wildcard = directives[i].argument[0] == '*';
        if (!text_equal(code, text_from_string(directives[i].code)) ||
            !(is_wildcard ? argument.len > 0
                          : text_equal(argument, text_from_string(directives[i].argument))))
            continue;
        add_variable(builder, build_variable_name(directives[i].name, is_wildcard ? argument : TEXT(""),
                                                  builder->arena));
        return true;
    }
    if (is_time)
        add_time(builder, argument);
    return is_time;
}

[[nodiscard]] static bool parse_apache_format(template_builder *builder, const char *cursor, sumac_error *err)
{
    static const char modifiers[] = "<>!,0123456789";
    while (*cursor) {
        if (cursor[0] != '%' || cursor[1] == '%') {
            buffer_append_byte(&builder->literal, *cursor);
            cursor += 1 + (*cursor == '%');
            continue;
        }
        const char *start = cursor++;
        cursor += strspn(cursor, modifiers);
        sumac_text argument = TEXT("");
        if (*cursor == '{') {
            argument = text_from_range(cursor + 1, strchrnul(cursor, '}'));
            cursor = argument.data + argument.len + (argument.data[argument.len] == '}');
            cursor += strspn(cursor, modifiers);
        }
        sumac_text code = {cursor, strnlen(cursor, *cursor == '^' ? 3 : 1)};
        cursor += code.len;
        if (!add_directive(builder, code, argument))
            return sumac_fail(err, SUMAC_EUSAGE, PASTE_HINT,
                              "--log-format: %.*s is not an Apache LogFormat directive",
                              TEXT_ARG(text_from_range(start, cursor)));
    }
    return true;
}

bool template_parse(const char *pattern, sumac_log_template *template, sumac_arena *arena, sumac_error *err)
{
    *template = (sumac_log_template){};
    template_builder builder = {.template = template, .arena = arena};
    sumac_buffer format = {};
    bool ok = extract_format_string(pattern ? pattern : "", &format, &template->is_verbatim, err);
    buffer_append_byte(&format, '\0');
    for (size_t len = format.len - 1; len && (format.data[len - 1] == '\n' || format.data[len - 1] == '\r');
         len--)
        format.data[len - 1] = '\0';
    if (ok && strpbrk(format.data, "\r\n"))
        ok = sumac_fail(err, SUMAC_EUSAGE, PASTE_HINT,
                        "--log-format has a line break, which no line can match");
    if (ok && is_nginx_format(format.data)) {
        parse_nginx_format(&builder, format.data);
        template->has_dashes = !template->is_verbatim && !strstr(pattern ? pattern : "", "escape=json");
    } else if (ok) {
        ok = parse_apache_format(&builder, format.data, err);
    }
    end_literal(&builder);
    buffer_free(&format);
    buffer_free(&builder.literal);
    return ok &&
           (template->variable_count > 0 ||
            sumac_fail(err, SUMAC_EUSAGE, PASTE_HINT, "--log-format has no $variable and no %%directive"));
}
