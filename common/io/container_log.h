/*
 * The lines of container logs. A runtime splits a long message into fragments, between which the other stream
 * may write.
 *
 *     2024-03-05T14:00:01.5Z stdout P first part             cri: P is partial, F is final
 *     {"log":"text\n","stream":"stdout","time":"..."}        docker: partial without the final \n
 *
 * A partial line continues in the next line of its stream, if that is among the next CONTAINER_MAX_GAP_LINES
 * lines and no malformed line comes first. A group is the shortest run of lines that leaves no record open.
 */
#pragma once

#include "common/plan/input.h"

constexpr size_t CONTAINER_MAX_GAP_LINES = 1024;
constexpr size_t CONTAINER_STREAM_COUNT = 2;

typedef struct {
    sumac_text time, stream;
    sumac_text log;   /* docker: the escaped contents of the JSON string, without the final line break */
    sumac_text attrs; /* docker: a JSON object, or TEXT_NULL */
    size_t stream_index;
    bool is_partial;
} sumac_container_line;

static inline bool format_is_container_log(sumac_format format)
{
    return format == FORMAT_CRI || format == FORMAT_DOCKER;
}

/* Parses the padded `text`, which excludes its line end. */
[[nodiscard]] bool container_parse_line(sumac_format format, sumac_text text, sumac_container_line *line);
/* Sets `line->log` and `line->is_partial` from the contents of Docker's string. */
void container_set_docker_log(sumac_container_line *line, sumac_text escaped);

/* Returns the length of the group at the start of `lines`, or 0 if it is incomplete and not `is_last`. */
size_t container_measure_group(sumac_format format, sumac_text lines, bool is_last);
/* Returns the length of the longest prefix of `lines` that leaves no record open. */
size_t container_find_boundary(sumac_format format, sumac_text lines);
