/*
 * Measures the lower bound for any engine: reads the given files on every core, and decompresses .gz and .zst
 * files.
 */
#include "common/base/macros.h"

#include <err.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

static uint8_t input[64 * KIB], output[256 * KIB];

/* Reads one of every `core_count` blocks, starting at block `core_index`. */
static void read_uncompressed(int fd, int core_index, int core_count)
{
    off_t offset = (off_t)sizeof input * core_index;
    while (pread(fd, input, sizeof input, offset) > 0)
        offset += (off_t)sizeof input * core_count;
}

static void read_gzip(int fd)
{
    static struct inflate_state state;
    isal_inflate_init(&state);
    state.crc_flag = ISAL_GZIP;
    for (ssize_t read_bytes; (read_bytes = read(fd, input, sizeof input)) > 0;) {
        state.next_in = input;
        state.avail_in = (uint32_t)read_bytes;
        do {
            state.next_out = output;
            state.avail_out = sizeof output;
            if (isal_inflate(&state) < 0)
                errx(1, "bad gzip data");
        } while (state.avail_out == 0);
    }
}

static void read_zstd(int fd)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    for (ssize_t read_bytes; (read_bytes = read(fd, input, sizeof input)) > 0;) {
        ZSTD_inBuffer in_buffer = {input, (size_t)read_bytes, 0};
        while (in_buffer.pos < in_buffer.size)
            if (ZSTD_isError(
                    ZSTD_decompressStream(context, &(ZSTD_outBuffer){output, sizeof output, 0}, &in_buffer)))
                errx(1, "bad zstd data");
    }
    ZSTD_freeDCtx(context);
}

static void read_assigned_files(char **paths, int path_count, int core_index, int core_count)
{
    for (int i = 0; i < path_count; i++) {
        bool is_gzip = strstr(paths[i], ".gz"), is_zstd = strstr(paths[i], ".zst");
        bool is_shared = path_count == 1 && !is_gzip && !is_zstd;
        if (!is_shared && i % core_count != core_index)
            continue;
        int fd = open(paths[i], O_RDONLY);
        if (fd < 0)
            err(1, "%s", paths[i]);
        if (is_gzip)
            read_gzip(fd);
        else if (is_zstd)
            read_zstd(fd);
        else
            read_uncompressed(fd, is_shared ? core_index : 0, is_shared ? core_count : 1);
        close(fd);
    }
}

int main(int argc, char **argv)
{
    cpu_set_t cpu_set;
    sched_getaffinity(0, sizeof cpu_set, &cpu_set);
    int core_count = CPU_COUNT(&cpu_set), has_failed = 0;
    for (int core_index = 0; core_index < core_count; core_index++) {
        if (fork() == 0) {
            read_assigned_files(argv + 1, argc - 1, core_index, core_count);
            return 0;
        }
    }
    for (int status; wait(&status) > 0;)
        has_failed |= status != 0;
    return has_failed;
}
