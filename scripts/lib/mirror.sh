# shellcheck shell=bash
# Packages from the mirror that this machine's apt uses, fetched without touching the system's lists.

# Prints the address and the suite of this machine's release, and of its updates.
own_archives() {
    local release
    release=$(own_release)
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        grep -E " $release(-updates|-security)?\$" | sort -u || die "apt has no source for $release"
}

# Prints the mirror's address.
find_mirror() {
    own_archives | awk -v release="$(own_release)" '$2 == release && !found++ { print $1 }'
}

# Sets `apt` to the options of an apt that lives in a folder, has nothing installed, and knows only the sources on
# standard input, each as `deb ADDRESS SUITE` or `deb-src ADDRESS SUITE`.
private_apt() {
    local home=$1 kind address suite
    mkdir -p "$home/lists/partial" "$home/apt" "$home/none"
    while read -r kind address suite; do
        echo "$kind [arch=amd64 target=Packages,Sources signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
            "$address $suite main"
    done >"$home/sources.list"
    apt=(-qq -o Dir::Etc::SourceList="$home/sources.list" -o Dir::Etc::SourceParts="$home/none"
        -o Dir::State::Lists="$home/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$home/apt"
        -o APT::Sandbox::User="$(id -un)")
    apt-get "${apt[@]}" update --error-on=any >&2 || die "cannot fetch the package lists from apt's mirror"
}

# Unless the folder exists, makes it of the packages that these arguments of apt-get download from a suite.
unpack_once() (
    folder=$1 suite=$2
    shift 2
    [[ ! -d $folder ]] || exit 0
    mkdir -p "${folder%/*}"
    exec {lock}>"$folder.lock"
    flock "$lock"
    [[ ! -d $folder ]] || exit 0
    staging=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$staging"' EXIT
    mirror=$(find_mirror)
    say "unpacking packages of $suite into $folder"
    private_apt "$staging" <<<"deb $mirror $suite"
    (cd "$staging" && apt-get "${apt[@]}" "$@" >&2) || die "cannot download the packages of $suite"
    find "$staging" -name '*.deb' -print0 | xargs -0 -I {} dpkg-deb --extract {} "$staging/tree"
    mv "$staging/tree" "$folder"
)
