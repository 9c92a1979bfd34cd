#include "common/base/memory.h"
#include "common/base/option_parser.h"
#include "common/base/sysinfo.h"
#include "common/base/tempfile.h"
#include "proto/footprint.h"
#include "proto/version.h"
#include "worker/dependencies.h"
#include "worker/relay.h"
#include "worker/supervisor.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

constexpr size_t MAX_SLOTS = 4096;

static const char HELP[] =
    "Usage: sumac-worker --connect tcp://HOST:PORT --key FILE [OPTION]...\n"
    "Works for a sumac that was started with --listen.\n"
    "\n"
    "  --connect ENDPOINT  Where the coordinator listens\n"
    "  --key FILE          The key that sumac keygen made. With -, read it from stdin,\n"
    "                      and exit when stdin ends\n"
    "  --listen ADDRESS    Where other workers reach this one, as IP or IP:PORT. Slot N\n"
    "                      uses PORT + N (default: a free port of the address from which\n"
    "                      it connects)\n"
    "  --temp-dir DIR      Where to spill (default: $TMPDIR, or /var/tmp)\n"
    "  --slots N           Worker processes (default: the cores that it may use)\n"
    "  --root DIR          Allow reading the files under DIR (default: none)\n"
    "  --stay              After a job, wait for the next\n"
    "  --name NAME         This host, in _host and in messages (default: its name)\n"
    "  --help              Show this help\n"
    "  --version           Show the version\n";

static const char SEE_HELP[] = "See sumac-worker --help.";

typedef struct {
    sumac_supervisor_config config;
    const char *key_path, *root_path;
    uint64_t slot_count, parent_pid;
    bool requests_help, requests_version, requests_dependencies;
} arguments;

#define OPTION(name_, argument_, parser, member)                                                             \
    .name = (name_), .argument = (argument_), .command_mask = 1, .parse = (parser),                          \
    .field_offset = offsetof(arguments, member)

static const sumac_option OPTIONS[] = {
    {OPTION("connect", "ENDPOINT", parse_nonempty, config.endpoint)},
    {OPTION("key", "FILE", parse_nonempty, key_path)},
    {OPTION("listen", "ADDRESS", parse_nonempty, config.worker.shuffle.listen_address)},
    {OPTION("temp-dir", "DIR", parse_nonempty, config.worker.shuffle.temp_dir)},
    {OPTION("slots", "N", parse_count, slot_count), .min_value = 1, .max_value = MAX_SLOTS},
    {OPTION("root", "DIR", parse_nonempty, root_path)},
    {OPTION("stay", nullptr, parse_flag, config.is_persistent)},
    {OPTION("name", "NAME", parse_string, config.worker.host_name)},
    {OPTION("help", nullptr, parse_flag, requests_help), .short_name = 'h'},
    {OPTION("version", nullptr, parse_flag, requests_version)},
    /* Only a coordinator passes these, and --connect -. */
    {OPTION("list-dependencies", nullptr, parse_flag, requests_dependencies)},
    {OPTION("parent", "PID", parse_count, parent_pid), .min_value = 1, .max_value = INT32_MAX},
    {OPTION("shm-pool", "PATH", parse_nonempty, config.worker.shm_pool_path)},
};

/* Prints the help or the version, and returns true, if `args` requests one. */
static bool print_requested_text(const arguments *args)
{
    if (args->requests_help)
        fputs(HELP, stdout);
    else if (args->requests_version)
        printf("sumac-worker %s\n", sumac_version);
    return args->requests_help || args->requests_version;
}

[[nodiscard]] static bool parse_arguments(int argc, char **argv, arguments *args, sumac_error *err)
{
    const sumac_option_parser parser = {OPTIONS, countof(OPTIONS), .command_mask = 1, .target = args};
    for (int i = 1; i < argc; i++) {
        const sumac_option *option;
        if (!is_option_argument(argv[i]))
            return sumac_fail(err, SUMAC_EUSAGE, SEE_HELP, "unexpected argument \"%s\"", argv[i]);
        if (!option_parser_consume(&parser, argc, argv, &i, &option, err))
            return false;
        if (!option)
            return sumac_fail(err, SUMAC_EUSAGE, SEE_HELP, "unknown option %s", argv[i]);
    }
    if (args->requests_help || args->requests_version || args->requests_dependencies)
        return true;
    args->config.worker.slot_count = args->slot_count;
    args->config.worker.is_local = args->parent_pid != 0;
    args->config.exits_on_stdin_eof = args->key_path && strcmp(args->key_path, "-") == 0;
    const char *endpoint = args->config.endpoint;
    if (!endpoint)
        return sumac_fail(err, SUMAC_EUSAGE, SEE_HELP, "--connect is missing");
    if ((args->config.worker.is_tunnelled = strcmp(endpoint, "-") == 0) && !args->config.exits_on_stdin_eof)
        return sumac_fail(err, SUMAC_EUSAGE, SEE_HELP, "--connect - requires --key -");
    bool needs_key =
        !args->config.worker.is_local || !text_starts_with(text_from_string(endpoint), TEXT("ipc://"));
    if (needs_key && !args->key_path)
        return sumac_fail(err, SUMAC_EUSAGE, "Copy the coordinator's key file to this machine.",
                          "--key is missing");
    return true;
}

[[nodiscard]] static bool run_local_worker(const sumac_supervisor_config *config, sumac_error *err)
{
    sumac_transport *transport = transport_connect(config->endpoint, nullptr, err);
    bool ok = transport && serve_requests(transport, &config->worker, err) == DISCONNECT_JOB_DONE;
    transport_close(&transport);
    return ok;
}

static size_t get_default_slot_count(void)
{
    size_t core_count = sysinfo_get_core_count(),
           max_slots_by_memory = sysinfo_get_memory_bytes() / 2 / WORKER_MIN_BYTES;
    return MAX(MIN(core_count, max_slots_by_memory), 1);
}

[[nodiscard]] static bool run_worker(arguments *args, sumac_error *err)
{
    sumac_supervisor_config *config = &args->config;
    sumac_worker_config *setup = &config->worker;
    if (args->requests_dependencies)
        return dependencies_print(err);
    if (setup->is_local)
        supervisor_exit_with_parent((int)args->parent_pid);
    if (setup->is_tunnelled ? !relay_start(config, err)
                            : args->key_path && !key_load(args->key_path, &config->key, err))
        return false;
    /* A local worker inherits the job's stdout, and some libraries print fatal errors there. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (!setup->slot_count)
        setup->slot_count = setup->is_local ? 1 : get_default_slot_count();
    if (args->key_path) {
        setup->shuffle.key = &config->key;
        int temp_fd = tempfile_open(setup->shuffle.temp_dir, err);
        setup->shuffle.can_spill = temp_fd >= 0 && close(temp_fd) == 0;
        setup->host_id = sysinfo_get_random() | 1;
        if (setup->shuffle.listen_address && !shuffle_check_listen_address(&setup->shuffle, err))
            return false;
    }
    bool ok = root_open(args->root_path, &setup->root, err) &&
              (args->key_path ? supervise_workers(config, err) : run_local_worker(config, err));
    root_close(&setup->root);
    return ok;
}

int main(int argc, char **argv)
{
    fatal_install_crash_handler();
    signal(SIGPIPE, SIG_IGN);
    arguments args = {.config.worker = {.host_name = sysinfo_get_hostname(),
                                        .shuffle.temp_dir = tempfile_get_default_directory()}};
    sumac_error err;
    if (parse_arguments(argc, argv, &args, &err) && (print_requested_text(&args) || run_worker(&args, &err)))
        return SUMAC_OK;
    supervisor_print_error(&err);
    return (int)err.code;
}
