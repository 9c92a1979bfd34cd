# shellcheck shell=bash
# Dependency installation and build functions, shared by deploy/quickstart and the test scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools_directory=${SUMAC_TOOLS:-$root/build-tools}
PATH=$PATH:/usr/sbin:/sbin

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

# has_version PROGRAM MINIMUM succeeds if PROGRAM --version reports MINIMUM or later.
has_version() {
    local output
    output=$("$1" --version) && [[ $output =~ \ ([0-9]+(\.[0-9]+)+) ]] &&
        printf '%s\n' "$2" "${BASH_REMATCH[1]}" | sort --version-sort --check=quiet
}

# is_installed PROBE evaluates the last column of dependencies.txt.
is_installed() {
    local probe probes
    IFS='|' read -ra probes <<<"$1"
    for probe in "${probes[@]}"; do
        case $probe in
        pc:*) pkg-config --exists "${probe#pc:}" ;;
        /*) compgen -G "$probe" ;;
        *'>='*) has_version "${probe%>=*}" "${probe#*>=}" ;;
        *) command -v "$probe" ;;
        esac &>/dev/null && return
    done
    return 1
}

# list_missing_packages GROUP SOURCE prints the packages of dependencies.txt that are not installed.
list_missing_packages() {
    local group source package probe architecture
    architecture=$(uname -m)
    while read -r group source package probe; do
        if [[ $group == "$1" && $source == "$2" ]] && ! is_installed "$probe"; then
            echo "${package/ARCH/${architecture#x86_}}"
        fi
    done <"$root/deploy/dependencies.txt"
}

install_with_apt() {
    command -v apt-get >/dev/null ||
        die "Install these, or your system's packages of the same software, and run this again:" "  $*"
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "As root, run: apt-get install $*"
        as_root=(sudo "${as_root[@]}")
    fi
    echo "Installing $*"
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@" </dev/null >/dev/null
}

# conda-forge's GCC targets its own sysroot, and its specs file adds an RPATH to its own libraries. The wrapper that
# this writes targets the system instead, so that the programs run where the toolchain is absent.
wrap_conda_gcc() {
    local prefix=$1 compiler
    compiler=$prefix/bin/$(uname -m)-conda-linux-gnu-gcc
    [[ -x $compiler ]] || return 0
    rm -f "$prefix"/lib/gcc/*/*/specs
    printf '#!/usr/bin/env bash\nexec %q --sysroot=/ "$@"\n' "$compiler" >"$prefix/bin/gcc"
    chmod +x "$prefix/bin/gcc"
}

install_with_conda() {
    local prefix=$1 action=create installer
    shift
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
        die "These conda-forge packages are missing, or too old on this system:" "  $*" \
            "Install micromamba and run this again, or put their programs on PATH."
    if [[ -d $prefix/conda-meta ]]; then action=install; fi
    echo "Installing $* in $prefix"
    "$installer" "$action" -qy -p "$prefix" -c conda-forge "$@" </dev/null >/dev/null
    wrap_conda_gcc "$prefix"
    hash -r
}

# install_dependencies GROUP... installs those groups of dependencies.txt, and adds their programs to PATH.
install_dependencies() {
    local group packages
    mapfile -t packages < <(for group; do list_missing_packages "$group" apt; done)
    if ((${#packages[@]})); then install_with_apt "${packages[@]}" >&2; fi
    for group; do
        PATH=$tools_directory/$group/bin:$PATH
        mapfile -t packages < <(list_missing_packages "$group" conda)
        if ((${#packages[@]})); then install_with_conda "$tools_directory/$group" "${packages[@]}" >&2; fi
    done
}

# build_preset PRESET [CMAKE_OPTION...] builds a preset of CMakePresets.json, and writes nothing to stdout.
build_preset() (
    cd "$root" || exit
    CC=${CC:-$(command -v gcc-16 || command -v gcc)} cmake --preset "$@" --log-level=WARNING >/dev/null &&
        cmake --build --preset "$1" --parallel "$(nproc)" >&2
)
