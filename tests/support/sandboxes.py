"""Real sandboxes over a temporary folder."""

import platform
from contextlib import ExitStack, contextmanager, nullcontext

import pytest

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.sandbox import Mounts, SandboxSettings, open_sandbox
from darkfactory.adapters.stop import Stop

ON_LINUX = platform.system() == "Linux"
WALLS = ["bubblewrap", "sandbox-runtime"] if ON_LINUX else ["sandbox-runtime"]
KINDS = [*WALLS, "none"]
WITHOUT_PROC = "none-without-proc"
"""No walls, and the supervisor as it is on macOS."""

linux_only = pytest.mark.skipif(not ON_LINUX, reason="needs Linux")


@contextmanager
def as_on_macos():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(platform, "system", lambda: "Darwin")
        yield


@contextmanager
def sandbox_in(folder, *, env=None, stop=None, git_dir=None, read_only=(), private=(), kind="auto", **more):
    (folder / "tree").mkdir(exist_ok=True)
    mounts = Mounts(folder / "tree", folder / "home", folder / "tmp", git_dir, read_only, private)
    evidence = Evidence(folder / "evidence")
    settings = SandboxSettings(kind="none" if kind == WITHOUT_PROC else kind, **more)
    with ExitStack() as cleanup:
        with as_on_macos() if kind == WITHOUT_PROC else nullcontext():
            sandbox = cleanup.enter_context(
                open_sandbox(settings, mounts, env or {}, evidence, stop or Stop())
            )
        yield sandbox


def output_of(sandbox, command, timeout=60, **options):
    outcome = sandbox.run(command, timeout=timeout, **options)
    assert outcome.ok, outcome
    return outcome.output.strip()
