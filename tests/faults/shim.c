/*
 * An LD_PRELOAD library for fault injection. SUMAC_FAULT is "PROGRAM KIND FIRST LAST FILE". Calls of KIND are
 * numbered from 1 across all processes of PROGRAM, and calls FIRST to LAST fail. FILE holds the shared
 * counter.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTBEGIN: the names are the C library's

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

/* These are declared directly, because dlsym allocates and so cannot be used to look them up. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static char faulty_kind[16];
static unsigned long first_failing_call, last_failing_call;
static _Atomic unsigned long *call_count;

[[gnu::constructor]] static void configure_faults(void)
{
    char program[32], path[PATH_MAX];
    const char *fault_spec = getenv("SUMAC_FAULT");
    if (!fault_spec ||
        sscanf(fault_spec, "%31s %15s %lu %lu %4095[^\n]", program, faulty_kind, &first_failing_call,
               &last_failing_call, path) != 5 ||
        strcmp(program, program_invocation_short_name) != 0)
        return;
    int fd = open(path, O_RDWR);
    call_count = mmap(nullptr, sizeof *call_count, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static bool should_fail(const char *kind, int error_number)
{
    if (!call_count || strcmp(kind, faulty_kind) != 0)
        return false;
    unsigned long call_number = ++*call_count;
    if (call_number < first_failing_call || call_number > last_failing_call)
        return false;
    errno = error_number;
    return true;
}

/*
 * Injects faults only on regular files and pipes. An eventfd cannot fail this way, and the chaos test covers
 * sockets.
 */
static bool should_fail_on_fd(int fd, const char *kind, int error_number)
{
    struct stat status;
    return fd != STDERR_FILENO && fstat(fd, &status) == 0 &&
           (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)) && should_fail(kind, error_number);
}

void *malloc(size_t size)
{
    return should_fail("allocation", ENOMEM) ? nullptr : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return should_fail("allocation", ENOMEM) ? nullptr : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return should_fail("allocation", ENOMEM) ? nullptr : __libc_realloc(block, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    return should_fail("allocation", ENOMEM) ? ENOMEM : REAL(posix_memalign)(block, alignment, size);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return should_fail("allocation", ENOMEM) ? MAP_FAILED
                                             : REAL(mmap)(address, size, protection, flags, fd, offset);
}

void *mremap(void *pages, size_t size, size_t new_size, int flags, ...)
{
    return should_fail("allocation", ENOMEM) ? MAP_FAILED : REAL(mremap)(pages, size, new_size, flags);
}

/* Rejects O_TMPFILE, as NFS does, so that temporary files need a name and a leaked one is detectable. */
int open(const char *path, int flags, ...)
{
    if ((flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    return openat(AT_FDCWD, path, flags, mode);
}

ssize_t read(int fd, void *dest, size_t len)
{
    return should_fail_on_fd(fd, "read", EIO) ? -1 : REAL(read)(fd, dest, len);
}

ssize_t pread(int fd, void *dest, size_t len, off_t offset)
{
    return should_fail_on_fd(fd, "read", EIO) ? -1 : REAL(pread)(fd, dest, len, offset);
}

ssize_t write(int fd, const void *bytes, size_t len)
{
    return should_fail_on_fd(fd, "write", ENOSPC) ? -1 : REAL(write)(fd, bytes, len);
}

ssize_t pwrite(int fd, const void *bytes, size_t len, off_t offset)
{
    return should_fail_on_fd(fd, "write", ENOSPC) ? -1 : REAL(pwrite)(fd, bytes, len, offset);
}

// NOLINTEND
