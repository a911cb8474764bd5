"""The files, and the parts of files, that say what a coding agent may do on a developer's machine."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping

from darkfactory.core.patterns import matching

_FOLDERS = (
    *(".claude", ".claude-plugin", ".agents", ".codex", ".cursor", ".gemini", ".windsurf", ".continue"),
    *(".opencode", ".kiro", ".roo", ".amazonq", ".qwen", ".factory", ".augment", ".junie", ".openhands"),
    ".clinerules",
)
_IN_FOLDERS = tuple(f"**/{folder}/**" for folder in _FOLDERS)
_SETTINGS = (
    # Whatever is not prose in an agent's folder is a setting, or a script that it runs.
    *(*_IN_FOLDERS, "!*.md", "!*.mdc", "**/.*/hooks/**/*.md"),
    *(".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".roomodes", "*.code-workspace"),
    *(f"**/.vscode/{name}.json" for name in ("mcp", "settings", "tasks")),
    "**/.zed/settings.json",
)
_INSTRUCTIONS = (*_IN_FOLDERS, "SKILL.md", "*.agent.md", "*.prompt.md")
_LONGEST_CHAIN = 8

_FRONT_MATTER = re.compile(r"\A\s*---[^\n]*\n(.*?)(?:^---[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_DESCRIPTIVE = re.compile(
    r"^(?:name|title|description|when_to_use|argument-hint|paths|globs|applyTo|alwaysApply|license|version)"
    r":.*\n?(?:(?:[ \t-].*)?\n)*",
    re.MULTILINE,
)
_YAML_ALIAS = re.compile(r"[\s\[,]\*\w")
_RUNS_ON_LOADING = re.compile(r"(?<![\w`])!`[^`]+`|```!.*?```", re.DOTALL)


def settings_among(paths: Collection[str]) -> list[str]:
    # Not a pattern, which would take in all that the folder holds.
    folder_links = [path for path in paths if posixpath.basename(path) in _FOLDERS]
    return [*matching(_SETTINGS, paths), *folder_links]


def grants(content: bytes) -> list[str]:
    """What a skill, a rule or a subagent asks for. A key counts unless it is known only to describe."""
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    front = found[1] if (found := _FRONT_MATTER.match(text)) else ""
    rest = _DESCRIPTIVE.sub("", front)
    return [(front if _YAML_ALIAS.search(rest) else rest).strip(), *_RUNS_ON_LOADING.findall(text)]


def changed_settings(
    paths: Collection[str],
    links: Mapping[str, str],
    before: Callable[[str], bytes],
    after: Callable[[str], bytes],
) -> list[str]:
    """Those of the changed `paths` that alter what an agent may do. `links` has each symlink's target."""

    def alters(path: str) -> bool:
        names = _names(path, links)
        if settings_among(names):
            return True
        instructs = matching(_INSTRUCTIONS, names)
        return bool(instructs) and (path in links or grants(before(path)) != grants(after(path)))

    return list(filter(alters, paths))


def _names(path: str, links: Mapping[str, str]) -> set[str]:
    """The path, and those that lead to it through links."""
    names = newest = {path}
    for _ in range(_LONGEST_CHAIN):
        newest = {
            link + name.removeprefix(target)
            for link, target in links.items()
            for name in newest
            if f"{name}/".startswith(f"{target}/")
        } - names
        names = names | newest
    return names
