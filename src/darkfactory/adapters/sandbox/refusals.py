"""Why a sandbox cannot start, and what to do about it."""

import shutil
from contextlib import suppress
from pathlib import Path

from darkfactory.adapters.sandbox.settings import on_linux
from darkfactory.core.errors import Failure

_WAY_OUT = 'To run repository code with no isolation at all, set the sandbox\'s kind to "none".'
_SIGNS = ("namespace", "permission denied", "not permitted")
_APPARMOR = (
    "AppArmor restricts them, as on Ubuntu 24.04 and later. Allow them for bubblewrap alone:\n"
    "    echo 'abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}'"
    " | sudo tee /etc/apparmor.d/bwrap\n"
    "    sudo apparmor_parser --replace /etc/apparmor.d/bwrap"
)
_CONTAINER = (
    "In a container, start it with:\n"
    "    --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
    " --security-opt systempaths=unconfined"
)
# A kernel setting, the value with which it forbids, and the fix.
_SETTINGS = (
    ("kernel/apparmor_restrict_unprivileged_userns", "1", _APPARMOR),
    ("kernel/unprivileged_userns_clone", "0", "Run: sudo sysctl kernel.unprivileged_userns_clone=1"),
    ("user/max_user_namespaces", "0", "Run: sudo sysctl user.max_user_namespaces=15000"),
)


def missing(program: str, fix: str) -> Failure:
    return Failure("configuration", f"The sandbox needs {program}, which is missing. {fix} {_WAY_OUT}")


def require(program: str, package: str) -> str:
    if found := shutil.which(program):
        return found
    example = f"sudo apt install {package}" if on_linux() else f"brew install {program}"
    raise missing(package, f"Install it, for example with `{example}`.")


def cannot_start(reason: str, kernel_settings: Path = Path("/proc/sys")) -> Failure:
    lines = [f"The sandbox could not start: {reason.strip() or 'no answer'}"]
    if on_linux() and any(sign in reason.lower() for sign in _SIGNS):
        bwrap = Path(shutil.which("bwrap") or "/usr/bin/bwrap").resolve()
        fixes = [fix for name, value, fix in _SETTINGS if _read(kernel_settings / name) == value]
        lines += ["It needs unprivileged user namespaces.", *(fix.format(bwrap=bwrap) for fix in fixes)]
        lines.append(_CONTAINER)
    return Failure("configuration", "\n".join([*lines, _WAY_OUT]))


def _read(setting: Path) -> str:
    with suppress(OSError):
        return setting.read_text().strip()
    return ""
