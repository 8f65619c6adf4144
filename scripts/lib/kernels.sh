# shellcheck shell=bash
# Where the guest's kernels and their headers are kept, and how their packages are fetched without being installed.

# shellcheck disable=SC2034 # for the scripts that source this
cache=${XDG_CACHE_HOME:-$HOME/.cache}/fathom

# Makes fresh package lists in a folder: the system's may be missing, or name a kernel that has left the archive.
fetch_lists() {
    downloads=$1
    apt=(-qq -o Dir::State::Lists="$downloads/lists" -o Dir::Cache="$downloads/apt" -o APT::Sandbox::User="$(id -un)")
    mkdir -p "$downloads/lists/partial" "$downloads/apt"
    apt-get "${apt[@]}" update >&2 || say "some package lists could not be fetched"
}

# Prints those of a package's dependencies that match a pattern.
dependencies_of() {
    apt-cache "${apt[@]}" depends "$1" | awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }'
}

# Into the folder of fetch_lists.
download() {
    (cd "$downloads" && apt-get "${apt[@]}" download "$@" >&2)
}
