#!/bin/sh
# Installs what is missing: Python packages into .venv, the sandbox and Chromium.
# With the argument `test`, also what only the tests need.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }
on_macos() { [ "$(uname)" = Darwin ]; }

system_install() {
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    if on_macos; then sudo=; fi
    echo "Installing the system package $1${sudo:+, with sudo}."
    if on_macos && has brew; then
        brew install --quiet "$1"
    elif on_macos; then
        echo "Install Homebrew, or $1 by hand, then run this again." >&2
        return 1
    elif [ -n "$sudo" ] && ! has sudo; then
        echo "There is no sudo. Have an administrator install $1, then run this again." >&2
        return 1
    elif has apt-get; then
        # One broken source fails the update, though the others were read.
        $sudo apt-get update -qq || true
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1" >/dev/null
    elif has dnf; then
        $sudo dnf install -y -q "$1"
    elif has pacman; then
        $sudo pacman -S --needed --noconfirm "$1"
    else
        echo "No known package manager. Install $1, then run this again." >&2
        return 1
    fi
}

server_not_needed() {
    if has apt-get && has systemctl; then
        echo "The package starts a server that the tests do not use. To stop it: sudo systemctl disable --now $1"
    fi
}

# Into .venv/tools, where the factory and its tests look. Takes NAME@VERSION.
npm_install() {
    if grep -qs "\"version\": \"${1##*@}\"" ".venv/tools/node_modules/${1%@*}/package.json"; then return; fi
    has npm || if on_macos; then system_install node; else system_install npm; fi
    echo "Installing $1 into .venv/tools."
    npm install --loglevel error --prefix .venv/tools --save-exact --ignore-scripts --no-audit --no-fund "$1" >/dev/null
}

find_python() {
    for python in python3 python3.13 python3.12 python3.11; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then return; fi
    done
    if on_macos && system_install python@3.13; then
        python="$(brew --prefix)/bin/python3.13"
        return
    fi
    echo "Dark Factory needs Python 3.11 or later." >&2
    exit 1
}

wanted="$(pwd) $(cat pyproject.toml requirements.txt | cksum)"
if [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
    find_python
    "$python" -c 'import ensurepip' 2>/dev/null || system_install "$python-venv"
    echo "Installing Python packages into .venv."
    "$python" -m venv --clear .venv
    .venv/bin/pip install --quiet --disable-pip-version-check --constraint requirements.txt uv
    # uv is many times faster, but only pip reads pip's own configuration of mirrors and certificates.
    .venv/bin/uv pip install --quiet --python .venv --compile-bytecode -r requirements.txt -e . ||
        .venv/bin/pip install --quiet -r requirements.txt -e .
    echo "$wanted" >.venv/installed
fi

on_macos || has bwrap || system_install bubblewrap

if on_macos || [ "${1:-}" = test ]; then
    on_macos || has socat || system_install socat
    npm_install @anthropic-ai/sandbox-runtime@0.0.78
fi

if [ "${1:-}" = test ]; then npm_install yarn@1.22.22; fi

if ! .venv/bin/python -c 'from darkfactory.adapters.browser import find_chromium as f; exit(not f())'; then
    # Ubuntu's package is a snap, which cannot read the browser's temporary profile. Homebrew has no formula.
    if on_macos || grep -qs '^ID=ubuntu' /etc/os-release || ! system_install chromium; then
        echo "Downloading Playwright's Chromium, and installing the system packages that it needs."
        .venv/bin/playwright install --with-deps chromium
    fi
fi

if [ "${1:-}" = test ] && ! has initdb && ! ls /usr/lib/postgresql/*/bin/initdb /opt/homebrew/opt/postgresql*/bin/initdb \
    /usr/local/opt/postgresql*/bin/initdb 2>/dev/null | grep -q .; then
    if has dnf; then system_install postgresql-server; else system_install postgresql; fi
    server_not_needed postgresql
fi

if [ "${1:-}" = test ] && ! has redis-server; then
    if has apt-get; then system_install redis-server; else system_install redis; fi
    server_not_needed redis-server
fi
