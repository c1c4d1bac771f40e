#!/bin/sh
# Names what the build needs and this machine lacks: check_prerequisites.sh PYTHON CC
python=$1 compiler=$2 status=0

lacks() {
    echo "$1 Install the package $2 on Debian or Ubuntu, or $3 on Fedora." >&2
    status=2
}

command -v "${compiler%% *}" >/dev/null || lacks "There is no C compiler." build-essential gcc
if ! $python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    lacks "$python is missing, or older than 3.11; make PYTHON=python3.12 picks another." python3 python3
    exit $status
fi
$python -c 'import ensurepip, venv' 2>/dev/null || lacks "Python cannot make a virtual environment." python3-venv python3
[ -e "$($python -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
    lacks "Python's C headers are missing." python3-dev python3-devel
exit $status
