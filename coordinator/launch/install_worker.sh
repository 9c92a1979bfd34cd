# shellcheck shell=sh
# Runs on an ssh host for --install-worker. Installs the worker unless an intact copy exists, then executes it.
# Arguments: BUILD ARCHITECTURE GLIBC_VERSION 'SHA256:SIZE:NAME ...' WORKER_ARGUMENT...
# The line `sumac-file INDEX` on stdout makes the coordinator send that file on stdin.
set -euf
cache=$HOME/.cache/sumac
directory=$cache/$1 architecture=$2 glibc_version=$3 files=$4
shift 4

fail() {
    echo "cannot install sumac-worker: $*" >&2
    exit 1
}

verify_files() (
    cd "$1" && for file in $files; do echo "${file%%:*}  ${file##*:}"; done | sha256sum --check --status
) 2>/dev/null

receive_files() {
    index=0
    for file in $files; do
        size_and_name=${file#*:}
        printf '\nsumac-file %s\n' "$index"
        head -c "${size_and_name%:*}" >"$1/${file##*:}"
        index=$((index + 1))
    done
}

platform=$(uname -sm)
[ "$platform" = "Linux $architecture" ] || fail "the host is $platform, but this build is for Linux $architecture"
libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || fail "the host has no glibc"
minor=${libc#glibc 2.}
[ "${minor%%.*}" -ge "${glibc_version#2.}" ] || fail "the host has $libc, but this build needs glibc $glibc_version"

if ! verify_files "$directory"; then
    (umask 077 && mkdir -p "$cache")
    staging=$(mktemp -d "$cache/.staging-XXXXXXXXXX")
    trap 'rm -rf "$staging"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    receive_files "$staging"
    verify_files "$staging" || fail "sha256sum does not confirm the copied files"
    chmod u+x "$staging/sumac-worker"
    # The rename fails if another job installed this build first, or if a damaged copy exists.
    if ! mv -T "$staging" "$directory" 2>/dev/null && ! verify_files "$directory"; then
        rm -rf "$directory"
        mv -T "$staging" "$directory" || verify_files "$directory"
    fi
    rm -rf "$staging"
fi
LD_LIBRARY_PATH=$directory exec "$directory/sumac-worker" "$@"
