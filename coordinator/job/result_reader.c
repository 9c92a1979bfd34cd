#include "coordinator/job/result_reader.h"

#include "common/base/interrupt.h"
#include "common/io/batch_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

uint64_t stage_result_get_size(const sumac_stage_result *result)
{
    struct stat status;
    return fstat(result->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

[[nodiscard]] static sumac_source *open_source(const sumac_stage_result *result, sumac_error *err)
{
    int fd = fcntl(result->fd, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0)
        return source_from_range(fd, 0, stage_result_get_size(result));
    sumac_fail_errno(err, nullptr, "cannot read the result of a stage");
    return nullptr;
}

bool stage_result_read_batches(const sumac_stage_result *result, sumac_batch_callback_fn *on_batch,
                               void *context, sumac_error *err)
{
    sumac_batch_file file = {.source = open_source(result, err)};
    sumac_arena arena = {};
    bool ok = file.source != nullptr;
    for (sumac_text packed; ok && (ok = batch_file_read_packed(&file, &packed, err)) && packed.len;
         arena_recycle(&arena)) {
        sumac_column_batch batch;
        sumac_text remaining = packed;
        ok = batch_unpack(writer_get_schema(result->writer), &remaining, &batch, &arena)
                 ? on_batch(context, &batch, packed, err) && interrupt_check(err)
                 : batch_file_fail_corrupt(err);
    }
    arena_free(&arena);
    buffer_free(&file.window);
    source_close(&file.source);
    return ok;
}

bool stage_result_map_bytes(const sumac_stage_result *result, sumac_text *bytes, sumac_error *err)
{
    size_t size = stage_result_get_size(result);
    *bytes = (sumac_text){
        size ? mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, result->fd, 0) : "", size};
    return bytes->data != MAP_FAILED || sumac_fail_errno(err, nullptr, "cannot map the result of a stage");
}

void stage_result_unmap_bytes(sumac_text bytes)
{
    if (bytes.len)
        munmap((void *)bytes.data, bytes.len);
}

bool stage_writer_append_batch(sumac_writer *writer, const sumac_column_batch *batch, sumac_buffer *scratch,
                               sumac_error *err)
{
    scratch->len = 0;
    batch_pack(batch, scratch);
    return scratch->len == 0 || writer_write(writer, buffer_get_text(scratch), err);
}
