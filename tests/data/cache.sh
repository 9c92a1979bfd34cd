# shellcheck shell=bash
# run_cached ARGUMENT... runs sumac with a cache, and then prints the cache's statistics.
run_cached() {
    sumac "$@" --cache cache --stats stats.json
    python3 -c 'import json
print("cached {cached_files} skipped {skipped_files} bytes {bytes}".format(**json.load(open("stats.json"))))'
}
