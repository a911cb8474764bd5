"""The sandbox's walls: the bubblewrap command line, and with it everything that can be seen inside."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from darkfactory.adapters.sandbox import inside
from darkfactory.adapters.sandbox.places import Mounts
from darkfactory.adapters.sandbox.refusals import missing, require
from darkfactory.adapters.sandbox.settings import on_linux
from darkfactory.adapters.sandbox.toolchains import SYSTEM, Toolchains
from darkfactory.core.errors import Failure

WORKSPACE = "/workspace"
HOME = "/sandbox/home"
INSIDE = "/sandbox/inside"
GIVEN = "/sandbox/given"
USER = "sandbox"

# Never root inside: PostgreSQL and others refuse to run as root.
_ID = "1000"
_MADE_UP = {
    "/etc/hosts": f"127.0.0.1 localhost {USER}\n::1 ip6-localhost\n",
    "/etc/passwd": f"{USER}:x:{_ID}:{_ID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "/etc/group": f"{USER}:x:{_ID}:\nnogroup:x:65534:\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
_FROM_ETC = (
    "alternatives ld.so.cache ld.so.conf ld.so.conf.d os-release debian_version mime.types protocols services"
    " fonts ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/ca-trust"
    " ca-certificates crypto-policies java java-* maven/m2.conf maven/logging php chromium.d"
)


def system_settings() -> list[Path]:
    """What programs need from /etc, which also holds credentials."""
    return [path for pattern in _FROM_ETC.split() for path in Path("/etc").glob(pattern)]


def confine(
    mounts: Mounts, toolchains: Toolchains, shown: Iterable[Path], given: Path, cleanup: ExitStack
) -> tuple[list[str], list[int]]:
    """The words to put before a command, and the descriptors that they refer to."""
    words: list[str | Path] = [*_isolation(), "--hostname", USER, "--uid", _ID, "--gid", _ID]
    words += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", inside.__path__[0], INSIDE]
    words += ["--bind", mounts.tree, WORKSPACE, "--bind", mounts.home, HOME, "--ro-bind", given, GIVEN]
    # Shared memory goes to disk too: files in memory would escape the memory limit.
    words += ["--bind", mounts.tmp, "/tmp", "--bind", mounts.tmp, "/dev/shm"]
    if mounts.git_dir:
        words += ["--ro-bind", mounts.git_dir, f"{WORKSPACE}/.git"]

    words += _system_links()
    for path in _with_system([*system_settings(), *toolchains.shown, *shown, *mounts.read_only]):
        if path.is_relative_to(WORKSPACE):
            raise Failure(
                "configuration",
                f"The sandbox needs {path}, but puts the checkout at {WORKSPACE}. Move it elsewhere.",
            )
        words += ["--ro-bind-try", path, path]
    for link, target in toolchains.links.items():
        words += ["--symlink", target, link]
    # asdf and mise look for this in every folder above the workspace.
    words += ["--ro-bind-try", Path.home() / ".tool-versions", "/.tool-versions"]

    descriptors = []
    for name, content in (_MADE_UP | dict.fromkeys(map(str, toolchains.hidden()), "")).items():
        reader, writer = os.pipe()
        cleanup.callback(os.close, reader)
        with os.fdopen(writer, "w") as pipe:
            pipe.write(content)
        descriptors.append(reader)
        words += ["--ro-bind-data", str(reader), name]

    # When the factory runs as root, a writable /proc would leave the kernel's settings open.
    words += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--"]
    return list(map(str, words)), descriptors


def around_git(*writable: Path) -> list[str]:
    """The words to put before the factory's own git, so that no link leads it to anything private."""
    git = Path(shutil.which("git") or "git").resolve()
    words: list[str | Path] = [
        require("bwrap", "bubblewrap"),
        "--unshare-user",
        "--dev",
        "/dev",
        *_system_links(),
    ]
    for path in _with_system([git, git.parent.parent / "lib", git.parent.parent / "libexec"]):
        words += ["--ro-bind-try", path, path]
    for folder in writable:
        words += ["--bind", folder, folder]
    words += ["--symlink", git, "/sandbox/git", "--setenv", "PATH", f"/sandbox:{os.defpath}", "--"]
    return list(map(str, words))


def _system_links() -> list[str | Path]:
    links = [folder for folder in SYSTEM if folder.is_symlink()]
    return [word for link in links for word in ("--symlink", link.readlink(), link)]


def _with_system(paths: Iterable[Path]) -> list[Path]:
    """The system's folders, and the outermost of the other paths."""
    every = {path.absolute() for path in paths} | {folder for folder in SYSTEM if not folder.is_symlink()}
    covering = every | set(SYSTEM)
    return sorted(path for path in every if covering.isdisjoint(path.parents))


def _isolation() -> list[str]:
    if not on_linux():
        raise missing("bubblewrap", 'It exists only for Linux, so set the sandbox\'s kind to "auto".')
    program = require("bwrap", "bubblewrap")
    # No --die-with-parent: it fires when the starting thread ends. The supervisor watches its socket instead.
    words = [program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--as-pid-1"]
    return [*words, "--disable-userns"] if _can_disable_namespaces(program) else words


@functools.cache
def _can_disable_namespaces(program: str) -> bool:
    """The option came with bubblewrap 0.8."""
    return b"--disable-userns" in subprocess.run([program, "--help"], capture_output=True, env={}).stdout
