# shellcheck shell=bash
# For cases with manually started workers on loopback. File descriptor 3 is reserved for the case.

# start_coordinator ARGS...: starts a job in the background, and sets $job and $endpoint. Its stderr goes to job.log.
start_coordinator() {
    [ -e key ] || "$SUMAC" keygen key
    : >job.log
    "$SUMAC" "$@" --listen 'tcp://127.0.0.1:*' --key key 2>>job.log <&0 3>&- &
    job=$!
    until endpoint=$(grep -o 'tcp://127.0.0.1:[0-9]*' job.log); do
        kill -0 "$job"
        sleep 0.01
    done
}

# start_worker ARGS...: starts a worker for $endpoint in the background, and sets $worker.
start_worker() {
    "$SUMAC-worker" --connect "$endpoint" --key key "$@" >/dev/null 3>&- &
    export worker=$!
    trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT
}

# wait_for_job: waits for $job, prints its stderr and returns its exit status.
wait_for_job() {
    local status=0
    wait "$job" || status=$?
    cat job.log >&2
    return "$status"
}

# classify_traffic: prints "high" if network_bytes in the --stats file s.json exceeds 20,000, and "low" otherwise.
classify_traffic() {
    python3 -c 'import json; print("high" if json.load(open("s.json"))["network_bytes"] > 20000 else "low")'
}
