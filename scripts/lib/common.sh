# shellcheck shell=bash
# What the scripts share: where the tree is, how to be root, and how to get packages.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)

# Debian's programs come first: another python3 or meson on the PATH would not see Debian's modules.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo -- "$@"
    else
        die "root is needed to run '$1', and there is no sudo; run this as root"
    fi
}

# Runs Debian's Python as root, with the modules under scripts/ and tests/ in reach.
python_as_root() {
    as_root env PYTHONPATH="$root/scripts:$root/tests" PYTHONPYCACHEPREFIX="$root/build/python" ${FATHOM:+"FATHOM=$FATHOM"} \
        /usr/bin/python3 "$@"
}

# Gives back to the user what root wrote under build/.
reclaim_build() {
    ((EUID == 0)) || as_root chown -R -h "$EUID:$(id -g)" "$root/build"
}

# The name of this machine's release, such as bookworm.
own_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release 2>/dev/null || true
}

# Installs the packages that packages.txt lists for these jobs, unless they are there.
need_packages() {
    local job listed names package release wanted=() missing=() installed
    local -A renamed=()
    release=$(own_release)
    while read -r job listed; do
        if [[ " $* " == *" $job "* ]]; then
            read -r -a names <<<"$listed"
            wanted+=("${names[@]}")
        elif [[ $job == "$release" ]]; then
            read -r -a names <<<"$listed"
            for package in "${names[@]}"; do
                renamed[${package%=*}]=${package#*=}
            done
        fi
    done <"$root/scripts/packages.txt"
    for package in "${!wanted[@]}"; do
        wanted[package]=${renamed[${wanted[package]}]:-${wanted[package]}}
    done

    command -v dpkg-query >/dev/null || {
        say "this is not Debian; going on in the hope that these are installed: ${wanted[*]}"
        return
    }
    installed=$(dpkg-query --show --showformat '${db:Status-Status}:${Package} ' "${wanted[@]}" 2>/dev/null || true)
    for package in "${wanted[@]}"; do
        [[ " $installed" == *" installed:$package "* ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        say "installing ${missing[*]}"
        as_root "$root/scripts/lib/install-packages" "${missing[@]}" >&2 </dev/null
    fi
}
