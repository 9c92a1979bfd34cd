#include "common/io/fingerprint.h"

#include "common/base/file_io.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

constexpr size_t SAMPLE_BYTES = 4096;
constexpr size_t MAX_IDLE_FILES = 256;
constexpr int64_t IDLE_SECONDS = 600;

bool source_compute_fingerprint(sumac_source *source, uint64_t *fingerprint, sumac_error *err)
{
    char samples[2 * SAMPLE_BYTES];
    size_t len = MIN(source->size, SAMPLE_BYTES);
    if (!source->read(source, 0, samples, len, err) ||
        !source->read(source, source->size - len, samples + len, len, err))
        return false;
    *fingerprint = XXH3_64bits(samples, 2 * len);
    return true;
}

uint64_t file_compute_fingerprint(int fd, uint64_t size)
{
    char samples[2 * SAMPLE_BYTES];
    size_t len = MIN(size, SAMPLE_BYTES);
    bool ok = file_read_exactly(fd, samples, len, 0) && file_read_exactly(fd, samples + len, len, size - len);
    return ok ? XXH3_64bits(samples, 2 * len) : 0;
}

void input_record_fingerprint(sumac_input *input, size_t input_count)
{
    if (input->kind != INPUT_FILE ||
        (input_count > MAX_IDLE_FILES && input->mtime_ns / 1000000000 < time(nullptr) - IDLE_SECONDS))
        return;
    int fd = open(input->location, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return;
    input->listed_fingerprint = file_compute_fingerprint(fd, input->size);
    close(fd);
}
