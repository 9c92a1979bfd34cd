#include "coordinator/workers/remote.h"

#include "common/base/sysinfo.h"
#include "coordinator/output/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Raises RLIMIT_NOFILE, because each worker connection uses a file descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &limit);
}

[[nodiscard]] static bool start_launch(const sumac_remote_workers *remote, const sumac_key *key,
                                       sumac_error *err)
{
    const char *address = transport_get_endpoint(remote->transport) + strlen("tcp://"),
               *colon = strrchr(address, ':');
    char host[256], key_text[KEY_TEXT_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address), address);
    key_format(key, key_text);
    const char *loopback = strcmp(host, "0.0.0.0") == 0 ? "127.0.0.1"
                           : strcmp(host, "[::]") == 0  ? "[::1]"
                                                        : nullptr;
    sumac_coordinator_address coordinator = {.host = loopback ? sysinfo_get_hostname() : host,
                                             .local_address = loopback ? loopback : host,
                                             .port = (uint16_t)strtoul(colon + 1, nullptr, 10),
                                             .key_text = key_text};
    return launch_start(remote->launch, &coordinator, err);
}

bool remote_open_listener(const sumac_run_options *options, sumac_remote_workers *remote, sumac_error *err)
{
    if (options->listen_address &&
        !text_starts_with(text_from_string(options->listen_address), TEXT("tcp://")))
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "--listen takes tcp://ADDRESS:PORT, not \"%s\"",
                          options->listen_address);
    if (options->launcher_spec && !(remote->launch = launch_new(options, err)))
        return false;
    sumac_key key;
    if (!(options->key_path ? key_load(options->key_path, &key, err) : key_generate(&key, err)))
        return false;
    raise_descriptor_limit();
    const char *endpoint = options->listen_address               ? options->listen_address
                           : launch_is_tunnelled(remote->launch) ? "tcp://127.0.0.1:*"
                                                                 : "tcp://*:*";
    if (!(remote->transport = transport_listen(endpoint, &key, err)))
        return false;
    if (remote->launch)
        return start_launch(remote, &key, err);
    if (strcmp(endpoint, transport_get_endpoint(remote->transport)) != 0)
        report_note("listening on %s", transport_get_endpoint(remote->transport));
    return true;
}
