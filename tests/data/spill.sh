# shellcheck shell=bash
# compare_memory_budgets ARGUMENT... runs sumac with the default and the minimum memory budget, and fails if the
# outputs differ. Prints whether the second run spilled, and leaves its output in small.csv.
compare_memory_budgets() {
    "$SUMAC" "$@" -q >large.csv
    "$SUMAC" "$@" -q --memory 64M --stats stats.json >small.csv
    cmp large.csv small.csv
    python3 -c 'import json; print("spilled" if json.load(open("stats.json"))["spilled_bytes"] else "not spilled")'
}
