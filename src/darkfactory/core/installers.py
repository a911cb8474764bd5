"""What the control plane knows about package managers."""

import posixpath
import re
from collections.abc import Collection, Mapping

from darkfactory.core.config import Config
from darkfactory.core.patterns import matching

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements/", "constraints*.txt"),
    *("Pipfile", "*.lock", "pylock*.toml", ".python-version", "package.json", "package-lock.json"),
    *("npm-shrinkwrap.json", "pnpm-*.yaml", ".npmrc", ".yarnrc*", "patches/", "go.mod", "go.sum"),
    *("Cargo.toml", "Gemfile", "*.gemspec", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts"),
    *("uv.toml", ".nvmrc", ".node-version", ".tool-versions", "mise.toml", "rust-toolchain*"),
)
# Packaging tools read these to describe a project. What is installed works the same whatever they say.
_DESCRIPTIONS = ("LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*", "README*", ".gitignore", ".gitattributes")
_DEPENDENCIES = ("*venv/", "node_modules/", "*.egg-info/", "__pycache__/", ".yarn/", ".pnp.*", *MANIFESTS)

_INSTALLER = re.compile(
    r"""cd \ \w[\w./-]*
    | (?: [\w.~/-]*/ | corepack \  | npx \ --yes \ (?= yarn@1 \  ) )?
    (?: python[\d.]* \ -m \ (?: venv | pip \ install ) | pip[\d.]* \ install
      | uv \ (?: sync | lock | add | remove | venv | pip \ install )
      | (?: poetry | pdm | pipenv ) \ (?: install | lock | sync | add | remove )
      | (?: npm | pnpm | yarn (?: @1 )? | bun ) \ (?: ci | install | add | remove | uninstall )
      | (?: bundle | composer ) \ (?: install | lock | add | require )
      | go \ mod \ (?: download | tidy ) | cargo \ (?: fetch | add ) )
    (?: \ +(?: [\w.,=~@/\[\]+^-]+ | "[\w.,=<>~!@/\[\]+^ -]+" | '[\w.,=<>~!@/\[\]+^ -]+' ) )*""",
    re.VERBOSE,
)
_OTHER_INDEX = re.compile(r"\s['\"]?(-[if]|--\S*(index|registry|find-links|proxy|source))")
_STEERS_SETUP = re.compile(
    r"(?:PIP|UV|POETRY|PDM|PIPENV|NPM|PNPM|YARN|BUN|COREPACK|BUNDLE|GEM|COMPOSER|CARGO|GIT|LD|XDG)_.*"
    r"|.*(?:PROXY|MIRROR|REGISTRY|_CA_BUNDLE)|GO(?:FLAGS|SUMDB|ENV|PRIVATE)|NODE_OPTIONS|RUBYOPT"
    r"|PYTHON(?:PATH|HOME)|PATH|HOME|(?:BASH_)?ENV",
    re.IGNORECASE,
)
_COPIES_PROJECT = re.compile(r"pip[\d.]* install.*(?<!-e)(?<!--editable) ['\"]?\.(/\S*|\[.*\])?['\"]?( |$)")


def is_plain_install(command: str) -> bool:
    """True for a package manager's own commands, in any folder, with no address and no other program."""
    parts = [part.strip() for part in command.split("&&")]
    return all(_INSTALLER.fullmatch(part) and not _OTHER_INDEX.search(part) for part in parts)


def unusual_setup(config: Config) -> list[str]:
    """What makes setup more than a plain install: other commands, and variables that steer an installer."""
    variables = [f"{name}={value}" for name, value in config.env.items() if _STEERS_SETUP.fullmatch(name)]
    commands = [command for command in config.setup if not is_plain_install(command)]
    return variables + commands if config.setup else []


def setup_inputs(config: Config, files: Mapping[str, str]) -> dict[str, str]:
    """The files on which the result of `setup` depends."""
    if any(_COPIES_PROJECT.search(command) for command in config.setup):
        return dict(files)
    named = {
        word.removeprefix("./") for command in config.setup for word in re.split(r"[\s'\"=;&]+", command)
    }
    if "make" in named:
        named.add("Makefile")
    inputs = {path: files[path] for path in sorted({*matching(MANIFESTS, files), *(named & files.keys())})}
    return dict.fromkeys(_top_packages(files), "") | inputs


def _top_packages(files: Collection[str]) -> list[str]:
    """An editable install may list these by name, and would never find a new one."""
    projects = {posixpath.dirname(path) for path in matching(["pyproject.toml", "setup.py"], files)}
    markers = [path for path in files if path.endswith("/__init__.py")]
    return [path for path in markers if posixpath.dirname(posixpath.dirname(path)) in projects]


def sources_read(config: Config, files: Mapping[str, str], read: Collection[str]) -> list[str]:
    """Of the files that setup was seen to read, those that may have gone into a bundle or a copy."""
    # Of a top-level package's marker, the inputs hold only the name.
    declared = [path for path, content in setup_inputs(config, files).items() if content]
    return sorted(set(read).difference(declared, matching([*_DESCRIPTIONS, *config.docs], read)))


def only_installs(config: Config, made: Collection[str]) -> bool:
    """Where reading cannot be seen: whether setup is sure enough to have built nothing from the sources."""
    return all(map(is_plain_install, config.setup)) and len(matching(_DEPENDENCIES, made)) == len(made)


def source_inputs(read: Collection[str], listed: Collection[str], files: Mapping[str, str]) -> dict[str, str]:
    """The content of the files that were read, and the names of their neighbours and in the listed folders.

    A build may take whatever it finds.
    """
    folders = {posixpath.dirname(path) for path in read}
    below = tuple(f"{folder}/" for folder in folders if folder)
    neighbours = [path for path in files if posixpath.dirname(path) in folders or path.startswith(below)]
    names = _names_in(set(listed), files) if listed else ()
    return dict.fromkeys([*neighbours, *names], "") | {path: files.get(path, "") for path in read}


def _names_in(folders: Collection[str], files: Collection[str]) -> list[str]:
    names, level = [], set(files)
    while level:
        names += [path for path in level if path.rpartition("/")[0] in folders]
        level = {path.rpartition("/")[0] for path in level} - {""}
    return names
