# shellcheck shell=bash
# For cases in which workers on loopback merge one another's partials.
# shellcheck source=tests/data/remote.sh
. "$DATA/remote.sh"

# write_visits COUNT: writes t.csv, in which `id` is unique, `page` has COUNT / 4 values and `site` has 7.
write_visits() {
    awk -v count="$1" 'BEGIN {
        print "id,page,site,user,ms,note"
        for (i = 1; i <= count; i++)
            printf "%d,p%d,s%d,u%d,%d.%d,\"line %d\nof, two\"\n", i, i * 7919 % (count / 4), i % 7, i * 104729 % 30011, i * 31 % 997, i % 10, i
    }' >t.csv
}

# run_shuffled ARGS...: runs a job on two hosts of two slots, with its statistics in s.json. Workers get $WORKER_OPTIONS.
run_shuffled() {
    local name
    start_coordinator "$@" --stats s.json --partition-size 300K
    for name in a b; do
        # shellcheck disable=SC2086
        start_worker --name "$name" --slots 2 --root . ${WORKER_OPTIONS-}
    done
    wait_for_job
}

# print_stats EXPRESSION: evaluates a Python expression over the fields of s.json.
print_stats() {
    python3 -c 'import json, sys; print(eval(sys.argv[1], json.load(open("s.json"))))' "$1"
}

# assert_same_when_shuffled ARGS...: compares a shuffled job's output and group count with a local job's.
assert_same_when_shuffled() {
    "$SUMAC" "$@" -q --stats s.json >expected.csv
    local group_count
    group_count=$(print_stats groups)
    run_shuffled "$@" -o actual.csv 2>stderr.log || { cat stderr.log >&2 && return 1; }
    cmp expected.csv actual.csv
    [ "$(print_stats groups)" = "$group_count" ]
}
