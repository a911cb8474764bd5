"""The walls where there is no bubblewrap: Anthropic's sandbox-runtime, which uses Seatbelt on macOS.

It mounts nothing elsewhere, passes on its own environment, and shows whatever is not denied.
"""

import importlib.util
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from darkfactory.adapters.sandbox.bubblewrap import system_settings
from darkfactory.adapters.sandbox.places import Mounts
from darkfactory.adapters.sandbox.refusals import missing, require
from darkfactory.adapters.sandbox.settings import on_linux
from darkfactory.adapters.sandbox.toolchains import SYSTEM, Toolchains
from darkfactory.core.errors import Failure

PACKAGE = "@anthropic-ai/sandbox-runtime@0.0.78"
TOOLS = Path(sys.prefix, "tools")
"""Where the project's own npm packages are installed."""

_LINUX_NAMES = ("/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf")
# macOS has too many moving parts to list what is needed, so it lists where people's data is.
_MACOS_PRIVATE = (
    "/Users /Volumes /private/tmp /private/var/tmp /private/var/folders /private/var/root /Library/Keychains"
    " /opt/homebrew/var /opt/homebrew/etc/npmrc /usr/local/var /private/etc/pip.conf /private/etc/npmrc"
)
# sandbox-runtime opens these to every sandbox, Claude Code's included.
_COMMON = ("/tmp/claude", "/private/tmp/claude")
# It has no setting for this, and a writable /proc leaves the kernel's settings open to root.
_READ_ONLY_PROC = """#!/usr/bin/env bash
options=()
while [ $# != 0 ] && [ "$1" != -- ]; do options+=("$1"); shift; done
exec {bwrap} "${{options[@]}}" --remount-ro /proc "$@"
"""


def confine(mounts: Mounts, toolchains: Toolchains, shown: Iterable[Path], given: Path) -> list[str]:
    """The words to put before a command, which must start in `given`.

    Under its starting folder sandbox-runtime forbids names such as .vscode, which packages contain.
    """
    node = _node()
    program = shutil.which("srt", path=os.pathsep.join([f"{TOOLS}/node_modules/.bin", *os.get_exec_path()]))
    if program is None:
        raise missing("sandbox-runtime", f"Install it with `npm install --prefix '{TOOLS}' {PACKAGE}`.")
    settings = rules(mounts, toolchains, [*shown, given])
    if on_linux():
        bwrap = given / "bwrap"
        bwrap.write_text(_READ_ONLY_PROC.format(bwrap=shlex.quote(require("bwrap", "bubblewrap"))))
        bwrap.chmod(0o700)
        settings |= {"bwrapPath": str(bwrap), "socatPath": require("socat", "socat")}
        # It would search the starting folder for those names, and there are none.
        settings["ripgrep"] = {"command": "true"}
    file = given / "sandbox-runtime.json"
    file.write_text(json.dumps(settings))
    # A version manager's `node` is a script that needs to know where its versions are.
    variables = {"PATH": os.pathsep.join([os.defpath, toolchains.search_path]), "HOME": str(Path.home())}
    variables["TMPDIR"] = str(given)  # It leaves a socket behind there.
    assignments = [f"{name}={value}" for name, value in (variables | toolchains.env).items()]
    return ["/usr/bin/env", *assignments, node, program, "--settings", str(file), "--"]


def _node() -> str:
    """It needs Node.js 20.11. Playwright brings one, where Debian 12 and Ubuntu 24.04 have 18."""
    playwright = importlib.util.find_spec("playwright")
    bundled = Path(playwright.origin).parent / "driver/node" if playwright and playwright.origin else None
    return str(bundled) if bundled and bundled.is_file() else require("node", "nodejs")


def rules(mounts: Mounts, toolchains: Toolchains, shown: Iterable[Path]) -> dict[str, Any]:
    writable = _literal([mounts.tree, mounts.home, mounts.tmp])
    git = [mounts.git_dir] if mounts.git_dir else []
    readable = [*toolchains.shown, *shown, *mounts.read_only, *git, Path.home() / ".tool-versions"]
    denied = [Path.home(), *mounts.private, *toolchains.hidden(), *map(Path, _COMMON)]
    if on_linux():
        # A denied file is there but unreadable, which stops yarn. A denied folder is empty.
        denied += [Path("/"), *(file.parent for file in toolchains.hidden() if file.name == "npmrc")]
        readable += [*SYSTEM, *system_settings(), *map(Path, _LINUX_NAMES)]
        # The machine's own are out of sight, and so out of reach.
        sockets: dict[str, Any] = {"allowAllUnixSockets": True}
    else:
        denied += map(Path, _MACOS_PRIVATE.split())
        sockets = {"allowUnixSockets": writable}
    return {
        # Its own proxy lets nothing through. Setup uses ours.
        "network": {"allowedDomains": [], "deniedDomains": [], "allowLocalBinding": True, **sockets},
        "filesystem": {
            "denyRead": _literal(denied),
            "allowRead": [*_literal(path for path in readable if path.exists()), *writable],
            "allowWrite": writable,
            "denyWrite": [*_literal([mounts.tree.resolve() / ".git"] if git else []), *_COMMON],
        },
        # pip and Go check certificates through a service of macOS, which this admits.
        "enableWeakerNetworkIsolation": not on_linux(),
    }


def _literal(paths: Iterable[Path]) -> list[str]:
    names = sorted({str(path.resolve()) for path in paths})
    for name in names:
        if set(name) & set("*?[]"):
            problem = f"sandbox-runtime would take {name} for a pattern."
            raise Failure("configuration", f"{problem} Move it to a path without * ? [ or ].")
    return names
