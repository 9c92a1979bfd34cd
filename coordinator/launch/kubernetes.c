/*
 * Launches workers as a Kubernetes Job, through kubectl. The key is in a Secret that the Job owns, so it is
 * deleted with the Job.
 */
#include "coordinator/launch/launcher.h"

#include "common/base/interrupt.h"
#include "common/base/sysinfo.h"
#include "common/batch/escape.h"
#include "coordinator/output/report.h"

constexpr int POLL_INTERVAL_MS = 2000;
constexpr int INTERRUPT_CHECK_MS = 100;
constexpr int DELETE_TIMEOUT_MS = 20000;
constexpr int MAX_POD_RETRIES = 3;

#define KEY_DIRECTORY "/run/sumac"

/*
 * Without `completions`, pods are replaced until one succeeds, which happens when the sumac job ends.
 * Supplemental group 0 lets a pod read the Secret without fsGroup, which would change the owner of mounted
 * data. ttlSecondsAfterFinished removes a Job whose coordinator was killed.
 */
#define JOB_MANIFEST                                                                                         \
    "{\"apiVersion\": \"batch/v1\", \"kind\": \"Job\", \"metadata\": {\"name\": \"%s\"}, \"spec\": {"        \
    "\"parallelism\": %zu, \"backoffLimit\": %zu, \"ttlSecondsAfterFinished\": 60, \"template\": {"          \
    "\"metadata\": {\"labels\": {\"app.kubernetes.io/name\": \"sumac-worker\"}}, \"spec\": {"                \
    "\"restartPolicy\": \"Never\", \"automountServiceAccountToken\": false, "                                \
    "\"securityContext\": {\"runAsNonRoot\": true, \"runAsUser\": 65534, \"runAsGroup\": 65534, "            \
    "\"supplementalGroups\": [0], \"seccompProfile\": {\"type\": \"RuntimeDefault\"}}, "                     \
    "\"volumes\": [{\"name\": \"key\", \"secret\": {\"secretName\": \"%s\", \"defaultMode\": 288}}], "       \
    "\"containers\": [{\"name\": \"worker\", \"image\": %s, \"command\": [%s], "                             \
    "\"terminationMessagePolicy\": \"FallbackToLogsOnError\", "                                              \
    "\"securityContext\": {\"allowPrivilegeEscalation\": false, \"capabilities\": {\"drop\": [\"ALL\"]}}, "  \
    "\"volumeMounts\": [{\"name\": \"key\", \"mountPath\": \"" KEY_DIRECTORY                                 \
    "\", \"readOnly\": true}]}]}}}}"

#define SECRET_MANIFEST                                                                                      \
    "{\"apiVersion\": \"v1\", \"kind\": \"Secret\", \"metadata\": {\"name\": \"%s\", \"ownerReferences\": [" \
    "{\"apiVersion\": \"batch/v1\", \"kind\": \"Job\", \"name\": \"%s\", \"uid\": %s}]}, "                   \
    "\"immutable\": true, \"stringData\": {\"key\": %s}}"

/* Prints, for each pod: the reason for its state, a tab, its message, and a form feed. */
static const char POD_STATES_OPTION[] =
    "--output=jsonpath={range .items[*]}"
    "{.status.containerStatuses[*].state.*.reason}{.status.conditions[?(@.reason==\"Unschedulable\")].reason}"
    "{\"\\t\"}"
    "{.status.containerStatuses[*].state.*.message}{.status.conditions[?(@.reason==\"Unschedulable\")]."
    "message}"
    "{\"\\f\"}{end}";

typedef struct {
    const char *image, *patch_file;
    sumac_argv kubectl_options;
    bool job_may_exist;
    sumac_child poll_child;
    uint64_t last_poll_ms;
    const char *last_warning_reason;
} kubernetes_state;

static const char *get_option_value(const char *argument, const char *option)
{
    return text_starts_with(text_from_string(argument), text_from_string(option)) ? argument + strlen(option)
                                                                                  : nullptr;
}

[[nodiscard]] static bool parse_options(sumac_launch *launch, const char *argument, sumac_error *err)
{
    kubernetes_state *self = launch->state = ARENA_NEW(&launch->arena, kubernetes_state);
    *self = (kubernetes_state){.kubectl_options.arena = &launch->arena, .last_warning_reason = ""};
    for (size_t i = 0; i < launch->options->launch_arg_count; i++) {
        const char *option = launch->options->launch_args[i];
        if (get_option_value(option, "--image="))
            self->image = get_option_value(option, "--image=");
        else if (get_option_value(option, "--patch-file="))
            self->patch_file = option;
        else
            ARGV_APPEND(&self->kubectl_options, option);
    }
    return launch_parse_count(launch, argument, err) &&
           (self->image ||
            sumac_fail(err, SUMAC_EUSAGE, "Build deploy/Containerfile, and add --launch-arg=--image=IMAGE.",
                       "--launch kubernetes needs an image that contains sumac-worker"));
}

/* Kubernetes expands $(NAME) in a command, so each `$` is doubled if `is_in_command`. */
static const char *quote_json_string(sumac_launch *launch, const char *text, bool is_in_command)
{
    sumac_buffer dollar_escaped = {}, escaped = {};
    for (; *text; text++)
        buffer_printf(&dollar_escaped, is_in_command && *text == '$' ? "$%c" : "%c", *text);
    escape_json(&escaped, buffer_get_text(&dollar_escaped));
    const char *quoted =
        arena_printf(&launch->arena, "\"%.*s\"", (int)escaped.len, escaped.len ? escaped.data : "").data;
    buffer_free(&dollar_escaped);
    buffer_free(&escaped);
    return quoted;
}

static sumac_text build_job_manifest(sumac_launch *launch, const sumac_coordinator_address *coordinator)
{
    const kubernetes_state *self = launch->state;
    sumac_argv worker_argv = {.arena = &launch->arena};
    launch_append_worker_command(launch, &worker_argv, WORKER_PROGRAM,
                                 launch_format_tcp_endpoint(launch, coordinator), KEY_DIRECTORY "/key");
    const char *command = "";
    for (size_t i = 0; i < worker_argv.count; i++)
        command = arena_printf(&launch->arena, "%s%s%s", command, i ? ", " : "",
                               quote_json_string(launch, worker_argv.args[i], true))
                      .data;
    return arena_printf(&launch->arena, JOB_MANIFEST, launch->id, launch->count,
                        launch->count + MAX_POD_RETRIES, launch->id,
                        quote_json_string(launch, self->image, false), command);
}

/* `arguments` is NULL-terminated. */
[[nodiscard]] static bool start_kubectl(sumac_launch *launch, sumac_child *child,
                                        const char *const *arguments, sumac_text input, sumac_error *err)
{
    const kubernetes_state *self = launch->state;
    sumac_argv command = {.arena = &launch->scratch};
    ARGV_APPEND(&command, "kubectl");
    for (; *arguments; arguments++)
        ARGV_APPEND(&command, *arguments);
    argv_append_all(&command, self->kubectl_options.args, self->kubectl_options.count);
    bool ok = child_start(child, &command, input, err);
    child_close_stdin(child);
    return ok;
}

[[nodiscard]] static bool check_exit_status(sumac_launch *launch, const sumac_child *child, sumac_error *err)
{
    return child->exit_status == 0 || sumac_fail(err, SUMAC_EDATA, nullptr, "kubectl: %s",
                                                 child_get_stderr_tail(child, &launch->scratch).data);
}

/* Runs kubectl with `*text` on its stdin, and replaces `*text` with its stdout. */
[[nodiscard]] static bool run_kubectl(sumac_launch *launch, const char *const *arguments, sumac_text *text,
                                      sumac_error *err)
{
    sumac_child child = {};
    bool ok = start_kubectl(launch, &child, arguments, *text, err);
    for (bool has_exited = false; ok && !has_exited; ok = interrupt_check(err))
        has_exited = children_wait(&child, 1, INTERRUPT_CHECK_MS);
    ok = ok && check_exit_status(launch, &child, err);
    if (ok) {
        launch_forward_stderr("kubectl", child_read_stderr_lines(&child, &launch->scratch));
        *text = child_read_stdout(&child, &launch->arena);
    }
    children_stop(&child, 1);
    return ok;
}

[[nodiscard]] static bool create_job(sumac_launch *launch, const sumac_coordinator_address *coordinator,
                                     sumac_error *err)
{
    kubernetes_state *self = launch->state;
    const char *const patch_args[] = {"patch",          "--local",       "--filename=-",
                                      self->patch_file, "--output=json", nullptr};
    const char *const create_args[] = {"create", "--filename=-", "--output=jsonpath={.metadata.uid}",
                                       nullptr};
    sumac_text job = build_job_manifest(launch, coordinator);
    if (self->patch_file && !run_kubectl(launch, patch_args, &job, err))
        return false;
    bool is_created = run_kubectl(launch, create_args, &job, err);
    self->job_may_exist = is_created || err->code == SUMAC_EINTERRUPTED;
    if (!is_created)
        return false;
    report_note("started the Kubernetes Job %s", launch->id);
    sumac_text secret = arena_printf(&launch->arena, SECRET_MANIFEST, launch->id, launch->id,
                                     quote_json_string(launch, job.data, false),
                                     quote_json_string(launch, coordinator->key_text, false));
    return run_kubectl(launch, create_args, &secret, err);
}

typedef enum : uint8_t { POD_HEALTHY, POD_PENDING, POD_FAILED, POD_UNRECOVERABLE } pod_health;

static pod_health classify_pod_reason(sumac_text reason)
{
    static const struct {
        const char *reason;
        pod_health health;
    } known_reasons[] = {
        {"", POD_HEALTHY},
        {"ContainerCreating", POD_HEALTHY},
        {"PodInitializing", POD_HEALTHY},
        {"Completed", POD_HEALTHY},
        {"Error", POD_FAILED},
        {"OOMKilled", POD_FAILED},
        {"ImagePullBackOff", POD_UNRECOVERABLE},
        {"ErrImageNeverPull", POD_UNRECOVERABLE},
        {"InvalidImageName", POD_UNRECOVERABLE},
        {"StartError", POD_UNRECOVERABLE},
        {"CreateContainerConfigError", POD_UNRECOVERABLE},
    };
    for (size_t i = 0; i < countof(known_reasons); i++)
        if (text_equal(reason, text_from_string(known_reasons[i].reason)))
            return known_reasons[i].health;
    return POD_PENDING;
}

[[nodiscard]] static bool check_pod_states(sumac_launch *launch, const char *states, sumac_error *err)
{
    kubernetes_state *self = launch->state;
    size_t counts[POD_UNRECOVERABLE + 1] = {};
    pod_health worst = POD_HEALTHY;
    sumac_text reason = TEXT("");
    for (const char *tab, *end; (tab = strchr(states, '\t')) && (end = strchr(tab, '\f')); states = end + 1) {
        pod_health health = classify_pod_reason(text_from_range(states, tab));
        counts[health]++;
        if (health <= worst)
            continue;
        worst = health;
        reason = text_from_range(states, tab);
        sumac_fail(
            err, SUMAC_EDATA, "The cluster must be able to pull the image, which must contain sumac-worker.",
            "a pod of the Job %s: %.*s: %.*s", launch->id, TEXT_ARG(reason), (int)(end - tab - 1), tab + 1);
    }
    bool can_still_join = counts[POD_HEALTHY] || counts[POD_PENDING];
    bool is_fatal = counts[POD_FAILED] > launch->count + MAX_POD_RETRIES ||
                    (worst == POD_UNRECOVERABLE && !can_still_join);
    if (is_fatal || (worst >= POD_FAILED && launch->options->has_local_files))
        return false;
    if (worst != POD_HEALTHY && !text_equal(reason, text_from_string(self->last_warning_reason))) {
        self->last_warning_reason = arena_copy(&launch->arena, reason).data;
        report_warning("%s", err->message);
    }
    return true;
}

/* A failed `kubectl get pods` implies nothing about the pods, so it does not fail the job. */
[[nodiscard]] static bool poll_pods(sumac_launch *launch, sumac_error *err)
{
    kubernetes_state *self = launch->state;
    if (child_is_running(&self->poll_child))
        return true;
    if (self->poll_child.has_open_fds) {
        bool ok = check_pod_states(launch, child_read_stdout(&self->poll_child, &launch->scratch).data, err);
        children_stop(&self->poll_child, 1);
        self->last_poll_ms = sysinfo_get_time_ms();
        return ok;
    }
    if (sysinfo_get_time_ms() - MAX(self->last_poll_ms, launch->start_ms) < POLL_INTERVAL_MS)
        return true;
    const char *selector = arena_printf(&launch->scratch, "--selector=job-name=%s", launch->id).data;
    const char *const get_args[] = {"get", "pods", selector, POD_STATES_OPTION, nullptr};
    return start_kubectl(launch, &self->poll_child, get_args, TEXT(""), err);
}

static void delete_job(sumac_launch *launch)
{
    kubernetes_state *self = launch->state;
    if (self->job_may_exist) {
        const char *const delete_args[] = {"delete",       "job",  launch->id, "--ignore-not-found",
                                           "--wait=false", nullptr};
        sumac_child child = {};
        sumac_error err = {.message = "kubectl timed out"};
        if (!start_kubectl(launch, &child, delete_args, TEXT(""), &err) ||
            !children_wait(&child, 1, DELETE_TIMEOUT_MS) || !check_exit_status(launch, &child, &err))
            report_warning("the Job %s may be left over: %s", launch->id, err.message);
        children_stop(&child, 1);
    }
    children_stop(&self->poll_child, 1);
}

const sumac_launcher kubernetes_launcher = {.name = "kubernetes",
                                            .parse_options = parse_options,
                                            .start_workers = create_job,
                                            .check_status = poll_pods,
                                            .delete_resources = delete_job};
