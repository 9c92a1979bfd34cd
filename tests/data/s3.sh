# shellcheck shell=bash
# For cases against tests/data/mock_s3.py.

# start_s3 [OPTION...]: starts the mock with the bucket `tea`, which holds t.csv, and points every AWS endpoint at it.
# Sets $url, and hides the user's own AWS settings.
start_s3() {
    unset "${!AWS_@}" {http,https,all}_proxy {HTTPS,ALL}_PROXY
    mkdir -p store/tea uploads .aws
    printf 'v\n3\n4\n' >store/tea/t.csv
    : >requests.log
    read -r url < <(exec python3 "$DATA/mock_s3.py" "$@" 2>>mock.log)
    export HOME=$PWD AWS_ENDPOINT_URL=$url AWS_EC2_METADATA_DISABLED=true AWS_EC2_METADATA_SERVICE_ENDPOINT=$url/
}

# export_keys ID: exports static credentials that the mock accepts.
export_keys() {
    export AWS_ACCESS_KEY_ID=$1 AWS_SECRET_ACCESS_KEY=secret-$1
}

# print_identity: reads t.csv, and prints the source of the credentials that signed the requests.
print_identity() {
    : >requests.log
    "$SUMAC" group s3://tea/t.csv --agg 'sum(v)' --workers 1 | cmp - <(printf 'sum_v\n7\n')
    awk '$2 == "/tea/t.csv" { sub(/-[0-9]+$/, "", $4); print $4 }' requests.log | sort -u
}

# wait_for_request REGEX: waits until the mock has logged a matching request.
wait_for_request() {
    until grep -qE "$1" requests.log; do sleep 0.02; done
}
