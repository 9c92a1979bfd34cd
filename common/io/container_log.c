#include "common/io/container_log.h"

#include "common/io/lines.h"
#include "common/value/digits.h"
#include "common/value/json.h"

constexpr size_t STREAM_NAME_LEN = sizeof "stdout" - 1;

static bool set_stream(sumac_container_line *line, sumac_text name)
{
    line->stream = name;
    line->stream_index = text_equal(name, TEXT("stderr"));
    return line->stream_index || text_equal(name, TEXT("stdout"));
}

/* The tag is P or F, which further tags may follow after colons. */
[[nodiscard]] static bool parse_cri_line(sumac_text text, sumac_container_line *line)
{
    const char *end = text.data + text.len, *space = find_any_byte(text.data, end, ' ', ' ', ' ');
    if (space - text.data < 20 || !is_digit(text.data[0]) || text.data[4] != '-' || text.data[10] != 'T' ||
        (size_t)(end - space) < STREAM_NAME_LEN + 3)
        return false;
    const char *tag = space + STREAM_NAME_LEN + 2, *tag_end = tag + 1;
    if (tag_end < end && *tag_end == ':')
        tag_end = find_any_byte(tag_end, end, ' ', ' ', ' ');
    line->time = text_from_range(text.data, space);
    line->log = text_from_range(tag_end + (tag_end < end), end);
    line->attrs = TEXT_NULL;
    line->is_partial = *tag == 'P';
    return set_stream(line, (sumac_text){space + 1, STREAM_NAME_LEN}) && tag[-1] == ' ' &&
           (*tag == 'P' || *tag == 'F') && (tag_end == end || *tag_end == ' ');
}

/* Removes the escape of `letter` from the end of `*escaped`. Returns false if it is not there. */
static bool remove_last_escape(sumac_text *escaped, char letter)
{
    bool is_present = escaped->len >= 2 && escaped->data[escaped->len - 1] == letter &&
                      escapes_is_escaped(escaped->data, escaped->data + escaped->len - 1);
    escaped->len -= is_present ? 2 : 0;
    return is_present;
}

void container_set_docker_log(sumac_container_line *line, sumac_text escaped)
{
    line->is_partial = !remove_last_escape(&escaped, 'n');
    if (!line->is_partial)
        remove_last_escape(&escaped, 'r');
    line->log = escaped;
}

static bool has_valid_escapes(sumac_text string)
{
    const char *cursor = string.data, *end = cursor + string.len;
    for (size_t len; (cursor = find_any_byte(cursor, end, '\\', '\\', '\\')) < end; cursor += len) {
        char decoded[4], *dest = decoded;
        if (!(len = escapes_decode_one_json(cursor, end, &dest)))
            return false;
    }
    return true;
}

[[nodiscard]] static bool parse_docker_line(sumac_text text, sumac_container_line *line)
{
    *line = (sumac_container_line){TEXT_NULL, TEXT_NULL, TEXT_NULL, .attrs = TEXT_NULL};
    sumac_json_iterator members = json_make_iterator(text, '{');
    for (sumac_text key, value; json_next_member(&members, &key, &value);) {
        if (text_equal(key, TEXT("\"attrs\""))) {
            line->attrs = value;
            continue;
        }
        if (value.data[0] != '"')
            return false;
        value = (sumac_text){value.data + 1, value.len - 2};
        if (text_equal(key, TEXT("\"log\"")))
            container_set_docker_log(line, value);
        else if (text_equal(key, TEXT("\"time\"")))
            line->time = value;
        else if (!text_equal(key, TEXT("\"stream\"")) || !set_stream(line, value))
            return false;
    }
    return text_equal(text_trim(text_from_range(members.cursor, members.end)), TEXT("}")) && line->time.len &&
           line->stream.len && !text_is_null(line->log) && has_valid_escapes(line->log);
}

bool container_parse_line(sumac_format format, sumac_text text, sumac_container_line *line)
{
    text = line_strip_prefix(text);
    return format == FORMAT_CRI ? parse_cri_line(text, line) : parse_docker_line(text, line);
}

size_t container_measure_group(sumac_format format, sumac_text lines, bool is_last)
{
    size_t open_until[CONTAINER_STREAM_COUNT] = {}; /* the last line index that may continue each stream */
    const char *cursor = lines.data, *end = cursor + lines.len;
    for (size_t line_index = 0; cursor < end; line_index++) {
        const char *next = line_find_next(cursor, '\n');
        sumac_container_line line;
        if (!container_parse_line(format, line_from_range(cursor, next), &line))
            return (size_t)((line_index ? cursor : next) - lines.data);
        open_until[line.stream_index] = line.is_partial ? line_index + CONTAINER_MAX_GAP_LINES : 0;
        if (MAX(open_until[0], open_until[1]) <= line_index)
            return (size_t)(next - lines.data);
        cursor = next;
    }
    return is_last ? lines.len : 0;
}

size_t container_find_boundary(sumac_format format, sumac_text lines)
{
    size_t boundary = lines.len;
    bool is_closed[CONTAINER_STREAM_COUNT] = {};
    for (size_t distance = 0;
         lines.len && distance < CONTAINER_MAX_GAP_LINES && !(is_closed[0] && is_closed[1]);) {
        const char *next = lines.data + lines.len;
        lines = lines_get_complete_prefix((sumac_text){lines.data, lines.len - 1}, '\n');
        sumac_container_line line;
        if (!container_parse_line(format, line_from_range(lines.data + lines.len, next), &line))
            break;
        if (line.is_partial && !is_closed[line.stream_index]) {
            boundary = lines.len;
            is_closed[0] = is_closed[1] = false;
            distance = 0;
        } else {
            is_closed[line.stream_index] = true;
            distance++;
        }
    }
    return boundary;
}
