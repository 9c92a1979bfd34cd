/*
 * Writes a ZIP archive to a sink. Each member is deflated into a temporary file first, so its header has its
 * sizes and the destination need not be seekable. The bytes depend only on the members' names and contents.
 */
#pragma once

#include "coordinator/output/sink.h"

typedef struct {
    sumac_output_sink *destination;
    const char *temp_dir;
    uint64_t offset; /* bytes written to `destination` */
    sumac_buffer central_directory;
    uint16_t member_count;

    sumac_output_sink member; /* append the open member's content to `member.pending` */
    uint64_t member_size;
    int member_fd;
} sumac_zip;

[[nodiscard]] bool zip_open_member(sumac_zip *zip, sumac_error *err);
/* Compresses `member.pending` if it is large. Call periodically. */
[[nodiscard]] bool zip_flush_if_full(sumac_zip *zip, sumac_error *err);
[[nodiscard]] bool zip_close_member(sumac_zip *zip, const char *name, sumac_error *err);
[[nodiscard]] bool zip_add_member(sumac_zip *zip, const char *name, sumac_text content, sumac_error *err);
/* Writes the central directory. */
[[nodiscard]] bool zip_finish(sumac_zip *zip, sumac_error *err);
void zip_free(sumac_zip *zip);
