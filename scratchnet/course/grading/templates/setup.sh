#!/usr/bin/env bash
# Gradescope runs this once. scratchnet is in the zip; only the libraries that it uses are fetched.
set -euo pipefail
source=$(cd "$(dirname "$0")" && pwd)
[ -f "$source/requirements.txt" ] || source=$source/source
[ -f "$source/requirements.txt" ] || source=/autograder/source

suitable() { "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

# Gradescope's own harness needs the system's python3, so that is left as it is.
python=python3
if ! suitable python3; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update
    apt-get install -y python3-venv
    if ! suitable python3; then  # Ubuntu 22.04 has Python 3.10
        apt-get install -y python3.11-venv
        python=python3.11
    fi
fi
"$python" -m venv "$source/python"
"$source/python/bin/python" -m pip install --quiet -r "$source/requirements.txt"
