/* The --log-format kernel: splits a line into variable values, then derives the projected cells. */
#include "worker/scan/lines/log_format.h"
#include "worker/scan/lines/web_body.h"

/* Returns the first occurrence of `delimiter`, or a position at or after `end` if there is none. */
ALWAYS_INLINE const char *find_delimiter(const char *cursor, const char *end, char delimiter)
{
    uint64_t matches;
    while (!(matches = simd_match_byte(simd_load(cursor), delimiter)))
        if ((cursor += SIMD_BYTES) >= end)
            return cursor;
    return cursor + bits_find_first(matches);
}

/* Matches a `literal` of under 8 bytes. It has no line end, so it cannot match past the end of the line. */
ALWAYS_INLINE bool has_short_literal(const char *cursor, sumac_text literal)
{
    return ((load_u64(cursor) ^ load_u64(literal.data)) & ((UINT64_C(1) << 8 * literal.len) - 1)) == 0;
}

static bool is_address_continuation(const char *cursor, const char *end)
{
    while (cursor < end && (parse_hex_digit(*cursor) >= 0 || *cursor == '.'))
        cursor++;
    return cursor < end && *cursor == ':';
}

/* Returns true if the delimiter at `cursor` is part of the value that begins at `start`. */
static bool is_inside_value(const sumac_format_part *part, const char *start, const char *cursor,
                            const char *end)
{
    if (part->syntax == SYNTAX_QUOTED)
        return escapes_is_escaped(start, cursor);
    if (part->syntax == SYNTAX_USER)
        return !(end - cursor > 8 && is_digit(cursor[2]) && is_digit(cursor[3]) && cursor[4] == '/' &&
                 cursor[8] == '/') &&
               memmem(cursor + 1, (size_t)(end - cursor - 1), " [", 2);
    if (part->syntax == SYNTAX_ADDRESS)
        return is_address_continuation(cursor + 1, end);
    if (part->syntax == SYNTAX_LIST && cursor > start)
        return cursor[-1] == ',' || text_starts_with(text_from_range(cursor, end), TEXT(" : ")) ||
               (cursor[-1] == ':' && cursor - start > 1 && cursor[-2] == ' ');
    return false;
}

/* Returns the end of the value at `start`, or NULL if the following literal is missing. */
static NEVER_INLINE const char *find_value_end_slow(const sumac_format_part *part, const char *start,
                                                    const char *end)
{
    sumac_text literal = part->variable.suffix;
    if (!literal.len) {
        if (part->syntax == SYNTAX_QUESTION_MARK)
            return start + (start < end && *start == '?');
        const char *next = part->next_first_byte
                               ? find_any_byte(start, end, part->next_first_byte, part->next_delimiter, '\n')
                               : end;
        return next - (part->precedes_args && next > start && *next != '?' && next[-1] == '-');
    }
    char delimiter = literal.data[0];
    size_t skip_count = (start[0] == '-' && start[1] == delimiter) || part->syntax == SYNTAX_OPTIONAL_QUOTES
                            ? 0
                            : part->inner_delimiter_count;
    for (const char *cursor = start; (cursor = find_delimiter(cursor, end, delimiter)) < end; cursor++) {
        if (skip_count)
            skip_count -= delimiter != ' ' || cursor[1] != ' '; /* a day may be space-padded */
        else if (text_starts_with(text_from_range(cursor, end), literal) &&
                 !is_inside_value(part, start, cursor, end))
            return cursor;
    }
    return nullptr;
}

/* The 64 bytes at `start`. Short values share one, so finding a value does not wait for a load. */
typedef struct {
    const char *start;
    simd_block bytes;
    uint64_t non_digits;
} line_block;

ALWAYS_INLINE line_block load_line_block(const char *start)
{
    simd_block bytes = simd_load(start);
    return (line_block){start, bytes, ~simd_match_range(bytes, '0', '9')};
}

/* Returns false if the delimiter at `cursor` may be part of the value at `start`. */
ALWAYS_INLINE bool is_certain_end(const sumac_format_part *part, const char *start, const char *cursor)
{
    if (LIKELY(part->syntax == SYNTAX_DEFAULT))
        return true;
    char last_byte = cursor > start ? cursor[-1] : '\0';
    if (part->syntax == SYNTAX_LIST)
        return (last_byte != ',') & (last_byte != ':') & (cursor[1] != ':');
    return part->syntax == SYNTAX_USER ? cursor - start == 1 && last_byte == '-' : last_byte != '\\';
}

/* Sets `*is_number` if the value is known to be digits. */
ALWAYS_INLINE const char *find_value_end(const sumac_format_part *part, line_block *block, const char *start,
                                         const char *end, bool *is_number)
{
    *is_number = false;
    if (UNLIKELY(!part->has_fast_path))
        return find_value_end_slow(part, start, end);
    char delimiter = part->variable.suffix.data[0];
    size_t offset = (size_t)(start - block->start);
    uint64_t matches = offset < SIMD_BYTES ? simd_match_byte(block->bytes, delimiter) >> offset : 0;
    if (!matches) {
        *block = load_line_block(start);
        matches = simd_match_byte(block->bytes, delimiter);
        offset = 0;
    }
    const char *cursor = matches ? start + bits_find_first(matches) : find_delimiter(start, end, delimiter);
    if (UNLIKELY(cursor >= end ||
                 (part->variable.suffix.len > 1 && !has_short_literal(cursor, part->variable.suffix)) ||
                 !is_certain_end(part, start, cursor)))
        return find_value_end_slow(part, start, end);
    *is_number = (matches > 0) & !(matches & 1) & !(block->non_digits >> offset & (matches - 1) & ~matches);
    return cursor;
}

ALWAYS_INLINE bool is_digits_or_dash(sumac_text value)
{
    size_t digit_count = bits_find_first(~simd_match_range(simd_load(value.data), '0', '9'));
    return (value.len > 0) & ((digit_count >= value.len) | ((value.len == 1) & (value.data[0] == '-')));
}

static bool is_signed_number(sumac_text value)
{
    return value.len > 1 && (value.data[0] == '-' || value.data[0] == '+') &&
           is_digits_or_dash(text_skip(value, 1));
}

/* Sets the value that the quote or brace at `open` starts. Returns the position after it and its space. */
ALWAYS_INLINE const char *consume_enclosed_value(sumac_format_part *part, const char *open, const char *end)
{
    const char *close = open + 1;
    while ((close = find_delimiter(close, end, *open == '{' ? '}' : '"')) < end - 1 && close[1] != ' ')
        close++;
    part->value = text_from_range(open + 1, MIN(close, end));
    return close < end - 1 ? close + 2 : end;
}

/* Sets the last value of a line that lacks the literal after `part`. */
static void set_last_value(sumac_format_part *part, const char *start, const char *end)
{
    bool is_closed =
        end > start && part->variable.suffix.data[0] != ' ' && end[-1] == part->variable.suffix.data[0];
    part->value = text_from_range(start, end - is_closed);
}

ALWAYS_INLINE sumac_line_kind split_values(sumac_format_scanner *scanner, sumac_text line, sumac_batch *batch)
{
    if (!text_starts_with(line, scanner->prefix))
        return log_format_fail_mismatch(scanner, batch, "it does not start with", scanner->prefix);
    const char *cursor = line.data + scanner->prefix.len, *end = line.data + line.len;
    line_block block = load_line_block(cursor);
    for (sumac_format_part *part = scanner->parts, *last = part + scanner->split_count; part < last; part++) {
        if (UNLIKELY(part->syntax >= SYNTAX_OPTIONAL_QUOTES)) {
            if (cursor < end && *cursor == (part->syntax == SYNTAX_OPTIONAL_QUOTES ? '"' : '{')) {
                cursor = consume_enclosed_value(part, cursor, end);
                continue;
            }
            part->value = TEXT_NULL;
            if (part->syntax == SYNTAX_OPTIONAL_BRACES)
                continue;
        }
        bool is_number;
        const char *value_end = find_value_end(part, &block, cursor, end, &is_number);
        if (UNLIKELY(!value_end)) {
            if (part < scanner->parts + scanner->required_count)
                return log_format_fail_mismatch(scanner, batch, "it lacks the text that follows",
                                                part->variable.name);
            for (set_last_value(part, cursor, end); ++part < last;)
                part->value = TEXT_NULL;
            return LINE_ROW;
        }
        sumac_text value = part->value = text_from_range(cursor, value_end);
        if (UNLIKELY(part->is_numeric & !is_number) && !is_digits_or_dash(value) &&
            !(scanner->layout.has_signed_numbers && is_signed_number(value)))
            return log_format_fail_mismatch(scanner, batch, "it has no number for", part->variable.name);
        cursor = value_end + part->variable.suffix.len;
    }
    if (scanner->layout.last_required)
        return LINE_ROW;
    if (scanner->layout.has_only_words)
        cursor = find_delimiter(scanner->parts[scanner->part_count - 1].value.data, end, ' ');
    if (cursor < end && text_trim(text_from_range(cursor, end)).len)
        return log_format_fail_mismatch(scanner, batch, "it has the trailing text",
                                        text_from_range(cursor, end));
    return LINE_ROW;
}

ALWAYS_INLINE sumac_text derive_cell(sumac_format_scanner *scanner, sumac_column_source source,
                                     sumac_arena *arena)
{
    sumac_text raw = scanner->parts[source.part_index].value;
    if (!raw.len) /* with escape=json, nginx writes an empty value instead of a dash */
        return TEXT_NULL;
    sumac_text value = make_nullable_cell(raw.data, raw.len);
    if (UNLIKELY(bits_find_first(simd_match_byte(simd_load(raw.data), '\\')) < raw.len) &&
        !scanner->is_verbatim)
        value = escapes_decode_log(value, arena);
    if (source.derivation == DERIVE_VALUE)
        return scanner->layout.has_signed_numbers && text_equal(value, TEXT("-1")) ? TEXT_NULL : value;
    if (source.derivation >= DERIVE_UTC)
        return log_format_normalize_time(scanner, source, value, arena);
    if (source.derivation >= DERIVE_HOST)
        return source.derivation == DERIVE_HOST ? web_split_address(value).host
                                                : web_split_address(value).port;

    sumac_request_line request;
    if (source.derivation >= DERIVE_TARGET_PATH) {
        web_split_target(value, &request);
        return source.derivation == DERIVE_TARGET_PATH ? request.path : request.query;
    }
    request = split_request_fast(simd_load(value.data), value.data, value.data + value.len);
    if (scanner->layout.has_absolute_urls && request.path.data[0] != '/')
        request.path = web_strip_url_origin(request.path);
    const sumac_text parts[] = {request.method, request.path, request.query, request.protocol};
    return parts[source.derivation - DERIVE_METHOD];
}

sumac_line_kind SIMD_KERNEL(log_format_parse)(sumac_line_scanner *line_scanner, sumac_text line,
                                              sumac_batch *batch)
{
    sumac_format_scanner *scanner = (sumac_format_scanner *)line_scanner;
    if (split_values(scanner, line, batch) == LINE_MALFORMED)
        return LINE_MALFORMED;
    for (size_t i = 0; i < line_scanner->projection_count; i++)
        if (line_scanner->field_indexes[i] < scanner->source_count)
            batch->cells[i][batch->count] =
                derive_cell(scanner, scanner->sources[line_scanner->field_indexes[i]], batch->arena);
    return LINE_ROW;
}
