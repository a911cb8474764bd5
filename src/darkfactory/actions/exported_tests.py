"""A run's passing acceptance scripts, written out as tests that need only pytest-playwright."""

import re
import shlex
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from darkfactory.core.config import password_variable
from darkfactory.core.contract import Contract
from darkfactory.core.errors import InputError
from darkfactory.core.results import Scenario
from darkfactory.core.script import Script
from darkfactory.core.script_export import module_source
from darkfactory.core.snapshot import Snapshot

SUPPORT = "uat_support"
_COPIED = (
    *(f"adapters/browser/exported/{name}.py" for name in ("__init__", "actors", "clients", "fixtures")),
    *(f"adapters/browser/{name}.py" for name in ("answers", "gestures", "targets")),
    "core/script_quoting.py",
)


class Exported(Contract):
    module: Path
    scenarios: tuple[str, ...]
    left_out: tuple[str, ...]
    """Scenarios without a script that passes on the run's current code."""
    variables: tuple[str, ...]
    """The passwords that the tests read from the environment."""
    needs_url: bool
    """False when the tests only run commands."""

    def describe(self) -> str:
        lines = [f"Wrote {self.module}: {', '.join(self.scenarios)}."]
        if self.left_out:
            lines.append(f"Left out, because they have not passed: {', '.join(self.left_out)}.")
        lines.append("Each expects fresh data: set UAT_RESET to a command that provides it.")
        if self.variables:
            lines.append(f"Set {', '.join(self.variables)}.")
        command = f"pytest {shlex.quote(str(self.module))}{' --base-url URL' if self.needs_url else ''}"
        return "\n".join([*lines, f"With pytest-playwright installed, run: {command}"])


def export_tests(run: Snapshot, folder: Path) -> Exported:
    played = run.acceptance.played if run.scripts else {}
    passing = [key for key in run.scenarios if key in run.scripts and key in played and played[key].passed]
    if not passing:
        raise InputError(f"Run {run.id} has no acceptance script that passes on its current code.")
    tests = [(run.scenarios[key], run.scripts[key].script) for key in passing]
    accounts = sorted({account for _, script in tests for account in script.accounts})
    return Exported(
        module=write_tests(folder, run.title, tests),
        scenarios=tuple(passing),
        left_out=tuple(key for key in run.scenarios if key not in passing),
        variables=tuple(map(password_variable, accounts)),
        needs_url=any(step.do in ("goto", "request") for _, script in tests for step in script.steps),
    )


def write_tests(folder: Path, title: str, tests: Sequence[tuple[Scenario, Script]]) -> Path:
    """Returns the test module. A file that is already there, and differs, is never replaced."""
    module = folder / f"test_{'_'.join(re.findall(r'[a-z0-9]+', title.lower()))[:60] or 'acceptance'}.py"
    try:
        support = f".{SUPPORT}" if (folder / "__init__.py").exists() else SUPPORT
        contents = {folder / SUPPORT / Path(name).name: _standing_alone(name) for name in _COPIED}
        contents[module] = module_source(title, tests, support).encode()
        if changed := [path for path, new in contents.items() if path.exists() and path.read_bytes() != new]:
            names = ", ".join(map(str, changed))
            raise InputError(f"Exporting would overwrite {names}. Remove that, or choose another folder.")
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"The tests cannot be written to {folder}: {error.strerror}.") from None
    return module


def _standing_alone(name: str) -> bytes:
    source = (files("darkfactory") / name).read_bytes()
    packages = rb"(?m)^from darkfactory\.(?:adapters\.browser(?:\.exported)?|core)\.?"
    return re.sub(packages, b"from .", source)
