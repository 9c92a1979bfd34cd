#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "coordinator/job/job.h"
#include "coordinator/output/report.h"
#include "coordinator/signals.h"
#include "proto/key.h"

#include <fcntl.h>
#include <unistd.h>

/*
 * Opens /dev/null on each closed standard descriptor, so that a file opened later does not get that number.
 * The access mode is reversed, so that I/O on the descriptor still fails.
 */
static void reserve_standard_fds(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

[[nodiscard]] static bool generate_key_file(const char *path, sumac_error *err)
{
    sumac_key key;
    return key_generate(&key, err) && key_save(&key, path, err);
}

[[nodiscard]] static bool run_command(const sumac_command *command, sumac_error *err)
{
    report_set_quiet(command->is_quiet);
    if (command->kind == COMMAND_KEYGEN)
        return generate_key_file(command->key_path, err);
    return command->kind == COMMAND_INFO || (signals_install_handlers(err) && job_run(command, err));
}

int main(int argc, char **argv)
{
    fatal_install_crash_handler();
    reserve_standard_fds();
    sumac_command command = {};
    sumac_error err;
    bool ok = command_parse(argc, argv, &command, &err) && run_command(&command, &err);
    command_free(&command);
    if (ok)
        return SUMAC_OK;
    /* An interrupt causes secondary errors, so it replaces `err` as the reported cause. */
    (void)interrupt_check(&err);
    report_error(&err);
    return (int)err.code;
}
