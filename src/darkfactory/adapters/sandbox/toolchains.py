"""Which of this machine's compilers and interpreters commands may use.

Tools are found through the factory's PATH. Outside the system's folders only listed parts of known
installations are shown, because credentials often lie right beside them.
"""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.core.contract import digest
from darkfactory.core.errors import Failure

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /System /Library /Applications"
SYSTEM = tuple(map(Path, _SYSTEM.split()))


class _Manager(NamedTuple):
    variable: str | None
    """Names the root, out here and inside. None where the tool must write to a root of its own."""
    root: str
    parts: str


# Not pyenv.d: its hook rewrites the shims after `pip install`, and fails the install if it cannot.
_SHIMMED = "bin libexec shims versions version plugins rbenv.d"
_HOMEBREW = "bin sbin lib include opt share Cellar Frameworks"
_RUSTUP = _Manager("RUSTUP_HOME", "~/.rustup", "toolchains settings.toml update-hashes downloads tmp")
_MANAGERS = (
    _Manager("PYENV_ROOT", "~/.pyenv", _SHIMMED),
    _Manager("RBENV_ROOT", "~/.rbenv", _SHIMMED),
    _Manager("NODENV_ROOT", "~/.nodenv", _SHIMMED),
    _Manager("NVM_DIR", "~/.nvm", "versions"),
    _Manager("FNM_DIR", "~/.local/share/fnm", "node-versions"),
    _Manager("ASDF_DATA_DIR", "~/.asdf", "bin lib shims installs plugins"),
    _Manager("MISE_DATA_DIR", "~/.local/share/mise", "shims installs plugins"),
    _Manager("SDKMAN_DIR", "~/.sdkman", "candidates"),
    _Manager(None, "/home/linuxbrew/.linuxbrew", _HOMEBREW),
    _Manager(None, "/opt/homebrew", _HOMEBREW),
    _Manager(None, "~/.bun", "bin"),
    _Manager(None, "~/.deno", "bin"),
    _Manager(None, "~/go", "bin"),
    _Manager(None, "~/.cargo", "bin"),
)
# What a plain installation, in /opt or made by conda, needs beside its `bin`.
_PREFIX_PARTS = "bin lib lib64 libexec include share ssl conf jmods release boot pkg src VERSION go.env"
# ~/.local/bin also holds a person's own scripts, so only these are taken from it.
_USER_PROGRAMS = "uv uvx mise asdf poetry pdm hatch pipenv tox nox python python3 python3.* pnpm yarn just"
_FINGERPRINTED = "python python3 uv poetry node npm pnpm yarn bun deno go cargo java mvn ruby php dotnet cc"
# Version managers touch these without changing any tool.
_RESTLESS = ("shims", "update-hashes", "downloads", "tmp")
_INSTALLATIONS = ("versions", "node-versions", "installs")
_OWN_SETTINGS = ("etc/npmrc", "pip.conf")
_SELECTIONS = ("PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN")


@dataclass
class Toolchains:
    path: list[Path] = field(default_factory=list)
    shown: list[Path] = field(default_factory=list)
    """Mounted read-only at their own paths, besides `SYSTEM`."""
    links: dict[Path, Path] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def search_path(self) -> str:
        return os.pathsep.join(map(str, dict.fromkeys(self.path)))

    def hidden(self) -> list[Path]:
        """Package managers' own settings inside an installation, which may hold a token."""
        files = {entry.resolve().parent / name for entry in self.path for name in _OWN_SETTINGS}
        files = {file for file in files if self.shows(file) and file.resolve() == file}
        # A version manager shows all its installations, and through shims has none on the PATH.
        patterns = [f"{depth}/{name}" for depth in ("*", "*/*", "*/envs/*") for name in _OWN_SETTINGS]
        for folder in {folder for folder in self.shown if folder.name in _INSTALLATIONS}:
            real = folder.resolve()
            found = (file for pattern in patterns for file in real.glob(pattern) if file.resolve() == file)
            files.update(folder / file.relative_to(real) for file in found)
        return sorted(file for file in files if file.is_file())

    def relink(self, folder: Path) -> None:
        """For a sandbox that cannot put links where they were: put them in `folder`, as early on the PATH."""
        folder.mkdir()
        for link, target in self.links.items():
            (folder / link.name).symlink_to(target)
            self.path.insert(self.path.index(link.parent), folder)

    def shows(self, path: Path) -> bool:
        return any(_is_within(path, folder) for folder in (*SYSTEM, *self.shown))

    def require_unseen(self, private: Path) -> None:
        for folder in (*SYSTEM, *self.shown):
            if _is_within(private, folder.resolve()):
                problem = f"Repository code could read the factory's data, since {private} lies in {folder}."
                fix = "Move DARKFACTORY_HOME, or name a narrower folder in the sandbox's toolchains."
                raise Failure("configuration", f"{problem} {fix}")

    def show(self, root: Path, parts: str) -> None:
        self.shown += [root / part for part in parts.split() if (root / part).exists()]


def find_toolchains(settings: SandboxSettings) -> Toolchains:
    extra = [_extra_folder(name) for name in settings.toolchains]
    found = Toolchains(path=[folder / "bin" for folder in extra if (folder / "bin").is_dir()], shown=extra)
    found.env = {name: os.environ[name] for name in _SELECTIONS if name in os.environ}
    for entry in map(Path, [*os.get_exec_path(), *os.defpath.split(os.pathsep)]):
        if not (entry.is_absolute() and os.access(entry, os.X_OK)) or _is_virtualenv(entry.parent):
            continue
        if admitted := _admit(found, entry) or _admit(found, entry.resolve()):
            found.path.append(admitted)
        elif settings.kind == "none":
            found.path.append(entry)
    if shutil.which("uv", path=found.search_path):
        # On the PATH uv finds these, and stays free to download others into the sandbox's home.
        pythons = _root(_Manager("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", ""))
        found.show(pythons, ".")
        found.path += sorted(pythons.glob("*/bin"), reverse=True)
    java = Path(os.environ.get("JAVA_HOME", ""))
    if found.shows(java / "bin"):
        found.env["JAVA_HOME"] = str(java)
    return found


def toolchain_fingerprint(settings: SandboxSettings) -> str:
    found = find_toolchains(settings)
    programs = [shutil.which(name, path=found.search_path) for name in _FINGERPRINTED.split()]
    watched = [
        *map(Path, filter(None, programs)),
        *(path for path in found.shown if path.name not in _RESTLESS),
    ]
    return digest(settings.walls, found.search_path, found.env, _stamps(watched))


def _stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    return sorted({(ascii(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths})


def _extra_folder(name: str) -> Path:
    folder = Path(name).expanduser()
    if not (folder.is_absolute() and folder.is_dir()):
        problem = "is not the full path of a folder. Correct it or remove it"
    elif Path.home().resolve().is_relative_to(folder.resolve()):
        problem = "would show your whole home folder to repository code. Name the tool's own folder"
    else:
        return folder
    raise Failure("configuration", f"The sandbox's toolchain {name!r} {problem}.")


def _is_virtualenv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists()


def _is_within(path: Path, folder: Path) -> bool:
    """`Path.is_relative_to` is several times slower, and this is asked hundreds of times for each sandbox."""
    return f"{path}/".startswith(f"{folder}/".replace("//", "/"))


def _root(manager: _Manager) -> Path:
    return _folder(os.environ.get(manager.variable or "") or manager.root, os.environ.get("HOME"))


@cache
def _folder(name: str, _home: str | None) -> Path:
    """Asked a few hundred times for each sandbox."""
    return Path(name).expanduser()


def _admit(found: Toolchains, entry: Path) -> Path | None:
    """Show what this PATH entry needs, and return it if commands can then use it."""
    if entry == Path.home() / ".local/bin":
        _show_user_programs(found, entry)
        return entry
    managers = [manager for manager in _MANAGERS if _is_within(entry, _root(manager))]
    if (entry / "rustup").exists():
        managers.append(_RUSTUP)
    for manager in managers:
        found.show(_root(manager), manager.parts)
        if manager.variable:
            found.env[manager.variable] = str(_root(manager))
    if entry.name == "bin" and not found.shows(entry):
        conda = (entry.parent / "conda-meta").is_dir()
        if conda or (entry.is_relative_to("/opt") and not entry.is_relative_to(Path.home())):
            found.show(entry.parent, _PREFIX_PARTS)
    return entry if found.shows(entry) else None


def _show_user_programs(found: Toolchains, folder: Path) -> None:
    for program in (match for pattern in _USER_PROGRAMS.split() for match in sorted(folder.glob(pattern))):
        target = program.resolve()
        installation = target.parent.parent
        if not target.is_file():
            continue
        if not program.is_symlink():
            found.shown.append(program)
            continue
        # Interpreters find their libraries by following the link, so it must stay one.
        found.links[program] = target
        if _is_virtualenv(installation):
            found.shown.append(installation)
        elif not found.shows(target):
            found.shown.append(target)
