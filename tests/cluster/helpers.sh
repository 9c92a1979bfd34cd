# shellcheck shell=bash
# Helper functions, sourced by every cluster case.
# shellcheck source=tests/cluster/services.sh
source "$ROOT/tests/cluster/services.sh"

# Runs a query whose result changes if a row is lost, duplicated or reordered.
run_report() {
    "$SUMAC" group --by country --agg 'count(*), sum(total), count(distinct customer), first(sku), last(sku)' "$@"
}

# assert_same_as_local OPTION... runs the report on the shared sales.csv and compares it with the local result.
assert_same_as_local() {
    run_report "$STATE/sales.csv" --partition-size 256K "$@" | cmp - "$STATE/expected.csv"
}

# run_top_orders OPTION... shuffles a report with one group for each row, and compares it with the local result.
run_top_orders() {
    local query=(group "$STATE/sales.csv" --by 'order_id,sku' --agg 'sum(total) as s, max(note)' --order-by 's desc' --limit 10)
    "$SUMAC" "${query[@]}" -q -o expected.csv
    SUMAC_SHUFFLE_BYTES=1 "$SUMAC" "${query[@]}" --stats stats.json --partition-size 256K "$@" | cmp - expected.csv
}

# Prints the number of TCP connections that the hosts have opened.
count_peer_connections() {
    local host
    for host in web1 web2; do ip netns exec "$host" cat /proc/net/snmp; done | awk '/^Tcp: [0-9]/ { total += $6 } END { print total }'
}

run_over_ssh() {
    "$@" --ssh "ssh -F $STATE/ssh_config"
}

# Starts a job that reads a pipe, and blocks until a signal terminates it. Sets $job.
start_blocked_job() {
    mkfifo input
    set -m # without job control, background commands ignore SIGINT
    "$SUMAC" group --by country "$@" <input >blocked.csv &
    job=$!
    set +m
    exec 3>input
    head -n 1 "$STATE/sales.csv" >&3
}

# assert_job_status STATUS waits for $job, and fails unless it exits with STATUS.
assert_job_status() {
    local status=0
    wait "$job" || status=$?
    ((status == $1)) || { echo "the job exited with status $status, expected $1" >&2 && false; }
}

are_workers_running() {
    (($(pgrep --count --exact sumac-worker || true) >= $1))
}

# assert_no_output COMMAND... fails if COMMAND fails or writes to stdout.
assert_no_output() {
    local output
    output=$("$@") || return
    [[ -z $output ]] || { echo "$output" >&2 && false; }
}

# assert_no_match COMMAND... fails unless COMMAND exits with status 1, as pgrep does if nothing matches.
assert_no_match() {
    local status=0
    "$@" >&2 || status=$?
    ((status == 1))
}

assert_no_leaks() {
    wait_until assert_no_match pgrep --list-full --exact 'sumac|sumac-worker|ssh|srun|kubectl'
}

# evaluate_stats FILE EXPRESSION prints the Python EXPRESSION, with `stats` bound to the JSON in FILE.
evaluate_stats() {
    python3 -c "import json, sys; stats = json.load(sys.stdin); print($2)" <"$1"
}

count_link_bytes() {
    awk '/^ *web[12]:/ { bytes += $2 + $10 } END { print bytes }' /proc/net/dev
}

# Creates namespace $1, which admits only restricted pods, with the objects of deploy/kubernetes.yaml except its Job.
# It becomes kubectl's default namespace. $coordinator_options restricts sumac to the permissions of the Role.
enter_namespace() {
    kubectl create namespace "$1" >/dev/null
    kubectl label namespace "$1" pod-security.kubernetes.io/{enforce,warn}=restricted >/dev/null
    cp "$KUBECONFIG" admin.kubeconfig
    export KUBECONFIG=$PWD/admin.kubeconfig
    kubectl config set-context --current --namespace "$1" >/dev/null
    kubectl create --warnings-as-errors --filename "$ROOT/deploy/kubernetes.yaml" >/dev/null
    kubectl delete job sumac >/dev/null
    wait_until assert_no_kubernetes_objects
    write_kubeconfig coordinator.kubeconfig "$(kubectl create token sumac)"
    # shellcheck disable=SC2034 # used by the cases
    coordinator_options=(--launch-arg=--kubeconfig="$PWD/coordinator.kubeconfig" --launch-arg=--namespace="$1")
}

has_pod_count() {
    local pod_count
    pod_count=$(kubectl get pods --output name | wc -l) || return
    ((pod_count == $1))
}

assert_no_kubernetes_objects() {
    assert_no_output kubectl get jobs,secrets,pods --output name
}
