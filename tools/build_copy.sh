#!/usr/bin/env bash
# Builds a copy of the checkout in build/versions/NAME, with an environment of its own:
#     build_copy.sh lowest PYTHON    the lowest versions that pyproject.toml allows
#     build_copy.sh newest PYTHON    the newest that pip finds
set -euo pipefail
copy=build/versions/$1
mkdir -p "$copy"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp -p --parents --target-directory "$copy"
"$2" -m venv "$copy/.venv"
cd "$copy"

.venv/bin/python - "$1" >requirements.txt <<'END'
import sys, tomllib
document = tomllib.load(open("pyproject.toml", "rb"))
project = document["project"]
for line in [*document["build-system"]["requires"], *project["dependencies"], *project["optional-dependencies"]["dev"]]:
    print(line.replace(">=", "==") if sys.argv[1] == "lowest" else line)
END
.venv/bin/pip install -q --no-compile --upgrade -r requirements.txt
HIL_HARNESS=1 .venv/bin/pip install -q --no-deps --no-build-isolation -e .
