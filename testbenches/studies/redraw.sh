#!/usr/bin/env bash
# Runs the sweeps of the pages of studies, and draws their charts and the picture of a report again.
set -euo pipefail
# shellcheck source=cmake/setup.sh
source "$(dirname "$(readlink -f "$0")")/../../cmake/setup.sh"

install_missing "${build_packages[@]}" python3-matplotlib chromium
build build rnicsim
exec /usr/bin/python3 -B "$root/testbenches/studies/draw.py"
