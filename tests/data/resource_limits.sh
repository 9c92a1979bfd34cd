# shellcheck shell=bash
# run_with_limits MEBIBYTES ARGUMENT... runs sumac with a heap of MEBIBYTES and 20 s of CPU time per process.
# Prints the first 40 characters of the last output line, then the exit status if it is not 0.
run_with_limits() (
    ulimit -d $(($1 * 1024)) -t 20
    shift
    "$SUMAC" "$@" --workers 1 | tail -n 1 | cut -c 1-40 || echo "exit $?"
)

# repeat_text COUNT TEXT prints TEXT COUNT times, with no line breaks.
repeat_text() { python3 -c 'import sys; sys.stdout.write(sys.argv[2] * int(sys.argv[1]))' "$1" "$2"; }
