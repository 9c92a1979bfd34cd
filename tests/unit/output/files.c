#include "common/base/interrupt.h"
#include "coordinator/output/file.h"
#include "tests/unit/output/fixture.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(files, .init = enter_temp_directory, .fini = remove_temp_directory, .timeout = 60);

static sumac_error err;

static void write_file(const char *path, const char *text, bool should_commit)
{
    sumac_file *file = file_open(path, &err);
    cr_assert(file && file_write(file, text_from_string(text), &err) &&
                  (!should_commit || file_commit(file, &err)),
              "%s", err.message);
    file_destroy(&file);
}

static size_t count_directory_entries(void)
{
    glob_t matches;
    glob("*", GLOB_PERIOD, nullptr, &matches);
    size_t count = matches.gl_pathc - 2;
    globfree(&matches);
    return count;
}

Test(files, destination_is_unchanged_without_commit)
{
    write_file("new", "uncommitted", false);
    cr_assert_eq(count_directory_entries(), 0);
    write_file("old", "committed", true);
    write_file("old", "uncommitted", false);
    cr_assert_eq(count_directory_entries(), 1);
    cr_assert_str_eq(read_file("old").data, "committed");
}

Test(files, replacement_preserves_mode_and_symlinks)
{
    cr_assert(mkdir("directory", 0700) == 0 && symlink("real", "directory/link") == 0 &&
              symlink("directory/link", "outer") == 0);
    write_file("outer", "first", true);
    cr_assert(chmod("directory/real", 0640) == 0);
    write_file("outer", "second", true);
    struct stat status;
    cr_assert(lstat("outer", &status) == 0 && S_ISLNK(status.st_mode));
    cr_assert(lstat("directory/real", &status) == 0 && (status.st_mode & 0777) == 0640);
    cr_assert_str_eq(read_file("directory/real").data, "second");
}

Test(files, fifo_is_written_in_place)
{
    cr_assert(mkfifo("fifo", 0600) == 0);
    int read_fd = open("fifo", O_RDONLY | O_NONBLOCK);
    write_file("fifo", "abc", true);
    char received[8] = "";
    cr_assert(read(read_fd, received, sizeof received) == 3 && strcmp(received, "abc") == 0);
}

Test(files, invalid_destinations_fail_on_open)
{
    cr_expect(!file_open("missing/out.csv", &err) && strstr(err.message, "missing/out.csv"));
    cr_expect(!file_open(".", &err) && strstr(err.message, "directory"));
    cr_expect(!writer_open(&(sumac_destination){.format = "yaml"}, &err) && err.code == SUMAC_EUSAGE);
    cr_expect(!writer_open(&(sumac_destination){.path = "a.orc"}, &err) && err.code == SUMAC_EUSAGE);
}

Test(files, broken_pipe_is_distinguished_from_other_errors)
{
    signal(SIGPIPE, SIG_IGN);
    int fds[2];
    cr_assert(pipe(fds) == 0);
    sumac_file *file = file_from_fd(fds[1], "a pipe"), *full_device = file_open("/dev/full", &err);
    close(fds[0]);
    cr_expect(!file_write(file, TEXT("a"), &err) && file_has_broken_pipe(file));
    cr_expect(!file_write(full_device, TEXT("a"), &err) && !file_has_broken_pipe(full_device) &&
              strstr(err.message, "No space"));
    file_destroy(&file);
    file_destroy(&full_device);
}

static void *request_interrupt_after_delay(void *unused)
{
    usleep(100000);
    interrupt_request();
    return unused;
}

static void expect_interrupt(int fd)
{
    static char bytes[4 * MIB];
    pthread_t thread;
    pthread_create(&thread, nullptr, request_interrupt_after_delay, nullptr);
    sumac_file *file = file_from_fd(fd, "a reader that never reads");
    cr_expect(!file_write(file, (sumac_text){bytes, sizeof bytes}, &err) && err.code == SUMAC_EINTERRUPTED);
    file_destroy(&file);
    pthread_join(thread, nullptr);
}

Test(files, blocked_pipe_write_is_interruptible)
{
    int fds[2];
    cr_assert(pipe(fds) == 0);
    expect_interrupt(fds[1]);
}

Test(files, blocked_socket_write_is_interruptible)
{
    int fds[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    expect_interrupt(fds[1]);
}

static sumac_text write_and_read_back(const char *path, sumac_text bytes, size_t thread_count,
                                      size_t write_size)
{
    sumac_result_schema schema = make_schema("k", LAYOUT_FLAT);
    sumac_writer *writer =
        writer_open(&(sumac_destination){.path = path, .thread_count = thread_count}, &err);
    cr_assert(writer && writer_begin(writer, &schema, &err));
    for (size_t offset = 0; offset < bytes.len; offset += write_size)
        cr_assert(writer_write(writer, (sumac_text){bytes.data + offset, MIN(write_size, bytes.len - offset)},
                               &err));
    cr_assert(writer_commit(writer, &err));
    writer_destroy(&writer);
    return read_file(path);
}

Test(files, compression_is_independent_of_thread_count_and_write_size)
{
    static char bytes[5 * MIB];
    unsigned seed = 7;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(rand_r(&seed) % (i < MIB ? 256 : 4)); /* the first block is incompressible */
    const char *tools[][2] = {{"a.jsonl.gz", "gzip -dc a.jsonl.gz >plain"},
                              {"a.jsonl.zst", "zstd -dc a.jsonl.zst >plain"}};
    const size_t sizes[] = {0, 1, 4 * MIB, sizeof bytes - 3};
    for (size_t i = 0; i < countof(tools); i++) {
        for (size_t j = 0; j < countof(sizes); j++) {
            sumac_text uncompressed = {bytes, sizes[j]},
                       first = write_and_read_back(tools[i][0], uncompressed, 1, sizeof bytes);
            cr_expect(text_equal(first, write_and_read_back(tools[i][0], uncompressed, 3, 70001)), "%s %zu",
                      tools[i][0], sizes[j]);
            cr_expect(system(tools[i][1]) == 0 && text_equal(read_file("plain"), uncompressed), "%s %zu",
                      tools[i][0], sizes[j]);
        }
    }
}
