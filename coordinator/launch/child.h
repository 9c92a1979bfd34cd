/* A child process that a launcher runs: its command line, its status and its captured output. */
#pragma once

#include "common/base/arena.h"

#include <sys/types.h>

/* An argument vector. To create an empty one, set `arena` and zero the other fields. */
typedef struct {
    sumac_arena *arena;
    const char **args;
    size_t count;
    const char **environment; /* NULL inherits the coordinator's environment */
    bool is_bidirectional;    /* stdin and stdout are one socket, whose other end is the child's `stdin_fd` */
} sumac_argv;

void argv_append_all(sumac_argv *argv, const char *const *args, size_t count);
#define ARGV_APPEND(argv, ...)                                                                               \
    argv_append_all(argv, (const char *[]){__VA_ARGS__}, countof(((const char *[]){__VA_ARGS__})))

/* A zeroed sumac_child has not been started. */
typedef struct {
    pid_t pid;                /* 0 once it has been reaped */
    int exit_status;          /* valid once reaped; 128 + N for signal N */
    bool has_open_fds;        /* the descriptors below are valid */
    int stdin_fd;             /* -1 after child_close_stdin */
    int stdout_fd, stderr_fd; /* memfd files, so that the child never blocks on a full pipe */
    off_t stderr_offset;
} sumac_child;

/*
 * Starts `command` with `input` written to its stdin. Stdin stays open, because a worker treats EOF on it as
 * the coordinator's exit.
 */
[[nodiscard]] bool child_start(sumac_child *child, sumac_argv *command, sumac_text input, sumac_error *err);
void child_close_stdin(sumac_child *child);
/* Reaps the child if it has exited. Never blocks. */
bool child_is_running(sumac_child *child);
/* Returns true if all `children` exited within `timeout_ms`. */
bool children_wait(sumac_child *children, size_t count, unsigned timeout_ms);
/* Closes the children's stdin, signals those that keep running, and closes their descriptors. Idempotent. */
void children_stop(sumac_child *children, size_t count);

/* This function and the two below return NUL-terminated text. */
sumac_text child_read_stdout(const sumac_child *child, sumac_arena *arena);
/* Returns the complete lines written to stderr since the last call. */
sumac_text child_read_stderr_lines(sumac_child *child, sumac_arena *arena);
/* Returns the end of stderr joined into one line, or the exit status if stderr is empty. */
sumac_text child_get_stderr_tail(const sumac_child *child, sumac_arena *arena);
