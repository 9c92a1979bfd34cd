/* The launcher interface. To add a launcher, write its file and list it in `launchers` in launch.c. */
#pragma once

#include "coordinator/launch/child.h"
#include "coordinator/launch/launch.h"

typedef struct {
    const char *name;
    bool is_tunnelled; /* only such a launcher supports --install-worker */
    /* `argument` is the text after "name:" in --launch, or NULL. */
    bool (*parse_options)(sumac_launch *launch, const char *argument, sumac_error *err);
    bool (*start_workers)(sumac_launch *launch, const sumac_coordinator_address *coordinator,
                          sumac_error *err);
    bool (*check_status)(sumac_launch *launch, sumac_error *err);
    /* Optional. Releases resources other than the child processes, before those are stopped. */
    void (*delete_resources)(sumac_launch *launch);
} sumac_launcher;

extern const sumac_launcher ssh_launcher, slurm_launcher, kubernetes_launcher;

struct sumac_launch {
    const sumac_launcher *launcher;
    const sumac_run_options *options;
    sumac_arena arena, scratch; /* `scratch` is reset after each launch_check_status */
    char id[24];                /* "sumac-" plus random hex digits; names the created resources */
    size_t count;               /* number of hosts, tasks or pods; 0 if the cluster decides */
    void *state;                /* launcher-specific */

    /* Child processes that run as long as their workers do, and their labels for messages. */
    sumac_child *children;
    const char **labels;
    size_t child_count;
    uint64_t start_ms; /* 0 until launch_start */
};

/* Parses `argument` into `launch->count`. */
[[nodiscard]] bool launch_parse_count(sumac_launch *launch, const char *argument, sumac_error *err);
/* Appends the worker's command line to `argv`. Uses `default_path` unless --worker-path is set. */
void launch_append_worker_command(const sumac_launch *launch, sumac_argv *argv, const char *default_path,
                                  const char *endpoint, const char *key_path);
const char *launch_format_tcp_endpoint(sumac_launch *launch, const sumac_coordinator_address *coordinator);
/* Starts another child process, with `input` on its stdin. */
[[nodiscard]] bool launch_add_child(sumac_launch *launch, const char *label, sumac_argv *command,
                                    const char *input, sumac_error *err);
/* Implements `check_status` for launchers whose workers exit with their child processes. */
[[nodiscard]] bool launch_check_children(sumac_launch *launch, sumac_error *err);
/* Reports each of `lines` as a note, prefixed with `label`. */
void launch_forward_stderr(const char *label, sumac_text lines);
