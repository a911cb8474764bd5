#!/bin/sh
# Installs what is missing: Python packages into .venv, and bubblewrap and Chromium from the system's packages.
# With the argument `test`, also what only the tests need.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

system_install() {
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    echo "Installing the system package $1${sudo:+, with sudo}."
    if has apt-get; then
        $sudo apt-get update -qq && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1" >/dev/null
    elif has dnf; then
        $sudo dnf install -y -q "$1"
    elif has pacman; then
        $sudo pacman -S --needed --noconfirm "$1"
    else
        echo "No known package manager. Install $1, then run this again." >&2
        return 1
    fi
}

find_python() {
    for python in python3 python3.13 python3.12 python3.11; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then return; fi
    done
    echo "Dark Factory needs Python 3.11 or later." >&2
    exit 1
}

wanted="$(pwd) $(cat pyproject.toml requirements.txt | cksum)"
if [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
    find_python
    "$python" -c 'import ensurepip' 2>/dev/null || system_install python3-venv
    echo "Installing Python packages into .venv."
    "$python" -m venv --clear .venv
    .venv/bin/pip install --quiet --disable-pip-version-check --constraint requirements.txt uv
    # uv is many times faster, but only pip reads pip's own configuration of mirrors and certificates.
    .venv/bin/uv pip install --quiet --python .venv --compile-bytecode -r requirements.txt -e . ||
        .venv/bin/pip install --quiet -r requirements.txt -e .
    echo "$wanted" >.venv/installed
fi

if [ "$(uname)" = Linux ] && ! has bwrap; then
    system_install bubblewrap
fi

if ! .venv/bin/python -c 'from darkfactory.adapters.browser import find_chromium as f; exit(not f())'; then
    # Ubuntu's package is a snap, which cannot read the browser's temporary profile.
    if grep -qs '^ID=ubuntu' /etc/os-release || ! system_install chromium; then
        echo "Downloading Playwright's Chromium, and installing the system packages that it needs."
        .venv/bin/playwright install --with-deps chromium
    fi
fi

if [ "${1:-}" = test ] && ! has initdb && ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
    if has dnf; then system_install postgresql-server; else system_install postgresql; fi
fi
