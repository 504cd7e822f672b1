# shellcheck shell=bash
# What run.sh, test.sh and .ci/run share: installing Debian packages, building and testing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(g++ cmake ninja-build ccache pkg-config diffutils libsystemc-dev libboost-dev libfmt-dev libibverbs-dev
    librdmacm-dev libtomlplusplus-dev nlohmann-json3-dev libcli11-dev libpcap-dev libarchive-dev libisal-dev libjs-chart.js)

install_missing() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. The equivalents of these are needed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    if ! { "${as_root[@]}" apt-get update -qq &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; } >&2; then
        echo "That failed. As root, run: apt-get install ${missing[*]}" >&2
        exit 2
    fi
}

# build FOLDER TARGET [CMAKE OPTION]...  Says nothing when all is up to date, and leaves standard output alone.
build() (
    folder=$root/$1 target=$2
    shift 2
    mkdir -p "$folder"
    exec 9>"$folder/.lock"
    flock 9
    if [[ ! -f $folder/build.ninja ]] || (($#)); then
        cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING "$@" >&2
    fi
    if ninja -C "$folder" -n "$target" | grep -c 'no work to do' >/dev/null; then
        exit
    fi
    ninja -C "$folder" -j "$(nproc)" "$target" >&2
)

# build_and_ctest FOLDER [CMAKE OPTION]...
build_and_ctest() {
    build "$1" all -DRNICSIM_TESTS=ON -DRNICSIM_WERROR=ON "${@:2}"
    ctest --test-dir "$root/$1" -j "$(nproc)" --output-on-failure --no-tests=error
}

# With Debian's own Python, which is the one that has its packages.
run_pytest() {
    /usr/bin/python3 -B -m pytest -q -rs -p no:cacheprovider -n "$(nproc)" --dist loadgroup "$@" "$root/tests/frontends"
}

# The benchmark's yardstick, which nothing else needs.
build_baseline() {
    install_missing "${build_packages[@]}" libns3-dev libgsl-dev libsqlite3-dev
    build build rnicsim_baseline -DRNICSIM_BASELINE=ON
}
