"""What to do about a command of darkfactory.toml that failed."""

import re
from typing import Literal

from darkfactory.core.checks import Check

Phase = Literal["setup", "service", "build", "check", "seed", "start", "page"]

_MISSING = re.compile(r"([^\s:]+): (?:command not found|not found|No such file or directory)$", re.MULTILINE)
_PACKAGES = {
    "initdb": "PostgreSQL's server (`apt install postgresql`, `brew install postgresql@17`)",
    "redis-server": "Redis (`apt install redis-server`, `brew install redis`)",
}
_OFFLINE = "Only `setup` has a network. Download this there, or turn it off with a variable in [env]."
_SIGNS = {
    r"cannot be run as root": "PostgreSQL refuses root. Use bubblewrap, or run the factory as another user.",
    r"Address already in use|EADDRINUSE": "Its port is taken. Use $PORT, or $<NAME>_PORT for a service.",
    r"No module named|ERR_MODULE_NOT_FOUND|Cannot find (module|package)": (
        "A package is missing. Install it in `setup`, or commit the file if git ignores it."
    ),
    r"KeyError: '[A-Z_]+'|environment variable|ImproperlyConfigured": (
        "A setting seems to be missing. Add it to [env]: your own variables, and files that git ignores "
        "such as .env, are not in the sandbox."
    ),
    r"Connection refused|ECONNREFUSED|could not translate host name": (
        "It cannot reach a server. Add one under [services], and point [env] at 127.0.0.1."
    ),
    r"failure in name resolution|EAI_AGAIN|ENOTFOUND|Network is unreachable|Could not resolve host": _OFFLINE,
    r"no such table|relation \S+ does not exist": "Databases start empty. Create the schema in `uat.seed`.",
    r"DisallowedHost|Invalid HTTP_HOST": "Allow the host 127.0.0.1, with a variable in [env].",
    r"Read-only file system": "Only the checkout, $HOME and $TMPDIR can be written. Point it at one of them.",
    r"nothing answers on": "`start` must stay in the foreground and listen on 127.0.0.1:$PORT.",
    r"answers [45]\d\d\]": "Set `health` to a path that answers below 400 without a login.",
}
_USUAL: dict[Phase, str] = {
    "setup": "Correct `setup`. It starts from a clean checkout, with no root rights and no services.",
    "service": "`start` must stay in the foreground, and `ready` must exit 0 once the service is up.",
    "build": "Correct `build`, or install what it needs in `setup`.",
    "check": "Mend what it reports, or correct the command. A run would wait for a person to waive it.",
    "seed": "Correct `uat.seed`. It runs after `build`, with the services up and empty.",
    "start": "Correct the command, or create what it needs in `build` or `uat.seed`.",
    "page": "The browser reaches only the application. Serve all that the page needs from it, after `build`.",
}


def remedy(phase: Phase, check: Check) -> str:
    if check.exit_code == 127 and (missing := _MISSING.findall(check.output)):
        return _install(missing[-1])
    if "its timeout limit" in check.output:
        return "It ran out of time. See that it ends by itself, or raise its `timeout` or `command_seconds`."
    if "not allowed to reach" in check.output:
        return "Setup may not reach this machine. If that is a mirror, add it to the sandbox's `registries`."
    signs = [advice for sign, advice in _SIGNS.items() if re.search(sign, check.output)]
    if signs and phase not in ("setup", "page"):
        return signs[0]
    if check.comparable:
        return (
            "Mend those tests. Until then a run excuses them, and holds any other failure against a change."
        )
    return _USUAL[phase]


def _install(program: str) -> str:
    if program in _PACKAGES:
        return f"Install {_PACKAGES[program]} on this machine."
    if "/" in program:
        return f"There is no {program}. Create it in `setup` or `build`, or commit it if git ignores it."
    return (
        f"The sandbox has no {program}. If `setup` installs it, give its path, as in .venv/bin/{program}. "
        "Otherwise install it on this machine, or add its folder to the sandbox's `toolchains`."
    )
