"""Which commands in documentation can be tried in a sandbox, and what a failure there shows."""

import re
from collections.abc import Collection

_PROGRAMS = re.compile(
    r"(?:python|pip)[\d.]*|make|just|task|cd|export|source|(?:ba|z)?sh|git|curl|wget|uvx?|pipx|poetry|pdm|hatch"
    r"|pipenv|tox|nox|pytest|ruff|mypy|flask|uvicorn|gunicorn|alembic|mkdocs|sphinx-build|pre-commit|node|np[mx]"
    r"|pnpm|yarn|bun|deno|go|cargo|ruby|bundle|rake|rails|php|composer|java|mvn|gradle|dotnet|mix|cmake|psql"
    r"|sqlite3|jq|docker(?:-compose)?|podman|kubectl|helm|terraform|aws|gcloud|gh|glab|sudo|brew|apt(?:-get)?"
)
_ASSIGNMENTS = re.compile(r"\A(?:[A-Z_][A-Z0-9_]*=\S*\s+)*")
_SCRIPT = re.compile(r"\./[\w./-]*\w|(?:[\w.-]+/)*\.?bin/[\w.-]+|(?:scripts|tools)/[\w/-]+(?:\.sh)?")
_STATE = re.compile(r"(?:cd|export|source|\.|set|unset)\s[^;&|]*|\w+=(?:\S*|\"[^\"]*\"|'[^']*')")
_START = r"(?:^|[;&|(]\s*)(?:\w+=\S*\s+)*(?:\S*/)?"
_NOT_RUN = {
    "it has a placeholder": (
        r"<[A-Za-z][\w .:/|-]*(?<! )>|\{\{|(?<![$\w])\{[a-z_-]+\}|(?<!\S)\[[\w-][\w .|=-]*\](?!\S)|…"
        r"|(?<!/)\.\.\.(?!\w)|(?i:path/to/|\byour[-_]|\bexample\.(?:com|org)\b)"
        # A word in capitals, before any quotation or here-document.
        r"|\A[^'\"<\n]* (?!(?:GET|POST|PUT|PATCH|DELETE|HEAD|README|LICENSE)\b)[A-Z][A-Z_]*(?!\S)"
    ),
    "it installs, which needs the network": (
        rf"{_START}(?:(?:python[\d.]* -m |uv )?pip[\d.x]*|uv(?: tool)?|poetry|pdm|pipenv|npm|pnpm|yarn"
        r"|bun|bundle|composer|gem|go(?: mod)?|cargo|brew|apt(?:-get)?|dnf|apk|conda|playwright|pre-commit)"
        r" (?:-\S+ )*(?:install|i|ci|add|sync|lock|get|update|upgrade|download|tidy|fetch)\b"
    ),
    "it deploys, or acts on another system": (
        rf"{_START}(?:sudo|ssh|scp|docker(?:-compose)?|podman|kubectl|helm|terraform|tofu|pulumi|ansible\S*|aws"
        r"|gcloud|az|heroku|flyctl|vercel|systemctl|twine|gh|glab)(?!\S)"
        rf"|{_START}(?:\S+ (?:run |-m )?(?:\S*/)?)?(?:gh-)?(?:deploy|publish|release)(?:[:_.-]\S*)?(?!\S)"
    ),
    "it changes the repository": (
        rf"{_START}(?:rm -\w*r|git (?!status|log|diff|show|grep|ls-files|rev-parse|describe|blame))"
    ),
}
_VARIABLE = re.compile(r"\$\{?([A-Z][A-Z0-9_]*)")
_NO_NETWORK = re.compile(
    r"Could not resolve host|failure in name resolution|Name or service not known|Network is unreachable"
    r"|Connection refused|Failed to connect|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|dial tcp|dns error"
)
_INCOMPLETE = re.compile(
    r"arguments? (?:are|is) required|missing (?:\w+ )?(?:argument|operand|option)", re.IGNORECASE
)
_NOT_FOUND = re.compile(r"([^\s:]+): (?:command )?not found")


def program_of(command: str) -> str:
    return next(iter(_ASSIGNMENTS.sub("", command).split()), "")


def looks_like_command(text: str, programs: Collection[str]) -> bool:
    program = program_of(text)
    known = program in programs or _PROGRAMS.fullmatch(program) or _SCRIPT.fullmatch(program)
    return bool(known) and not re.match(r"\S+ (?:[=:<>]=? |>=|v?\d+\.\d|default |const |function )", text)


def sets_state(command: str) -> bool:
    """It only prepares the shell for the commands after it."""
    return bool(_STATE.fullmatch(command))


def why_not_run(command: str) -> str:
    return next((why for why, pattern in _NOT_RUN.items() if re.search(pattern, command, re.MULTILINE)), "")


def lacked_arguments(output: str) -> bool:
    return bool(_INCOMPLETE.search(output))


def why_inconclusive(script: str, output: str, variables: Collection[str]) -> str:
    """What the sandbox lacked, if a failure may say more about the sandbox than about the page."""
    if (missing := _NOT_FOUND.search(output)) and _PROGRAMS.fullmatch(missing[1]):
        return f"the sandbox has no {missing[1]}"
    if _NO_NETWORK.search(output):
        return "it needs the network or a running service"
    given = {*variables, "PATH", "HOME", "PWD", *re.findall(r"(\w+)=", script)}
    unset = [name for name in _VARIABLE.findall(script) if name not in given]
    return f"it needs ${unset[0]}" if unset else ""
