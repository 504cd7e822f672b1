#!/usr/bin/env bash
# Installs what is missing, and runs the tests that are not marked slow on the optimised build. .ci/run adds the rest.
set -euo pipefail
# shellcheck source=cmake/setup.sh
source "$(dirname "$(readlink -f "$0")")/cmake/setup.sh"
cd "$root"

install_missing "${build_packages[@]}" catch2 librapidcheck-dev python3-pytest python3-pytest-xdist python3-scapy \
    tshark pciutils perftest ibverbs-utils rdmacm-utils gtkwave verilator
build_and_ctest build
run_pytest -m 'not slow'
