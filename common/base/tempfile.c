#include "common/base/tempfile.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int tempfile_open(const char *directory, sumac_error *err)
{
    /*
     * O_TMPFILE is not used because NFS, which is common for cluster scratch directories, does not support
     * it.
     */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sumac-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        sumac_fail_errno(err, "Specify a writable directory with --temp-dir.",
                         "cannot create a temporary file in %s", directory);
    else
        unlink(path);
    return fd;
}

const char *tempfile_get_default_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/var/tmp";
}
