"""The part of a configuration file that decides which tests run and what counts as passing."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

Settings = dict[str, object]

_RUNS_TESTS = re.compile(r"(?<![a-z])(?:py|pre|post|unit)?(?:tests?|check|spec|cov|coverage|e2e)(?![a-z])")
_PYTEST_HOOK = re.compile(
    r"^(?:def )?(collect_ignore\w*|pytest_(?:\w*collect\w*|pycollect\w*|runtest\w*|pyfunc_call|deselected"
    r"|generate_tests|report_teststatus|sessionfinish|cmdline_main))\b.*(?:\n(?:[ \t)\]].*)?$)*",
    re.MULTILINE,
)
_MAKE_RULE = re.compile(r"^([^\s:=#.][^:=#\n]*):(?!=).*(?:\n(?:[ \t].*)?$)*", re.MULTILINE)
_MAKE_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?+]*=.*", re.MULTILINE)
_MAVEN = re.compile(
    r"<artifactId>(?:maven-surefire|maven-failsafe|jacoco-maven)-plugin<.*?</plugin>"
    r"|<(?:skipTests|skipITs|maven\.test\.[\w.]+)>[^<]*",
    re.DOTALL,
)
_TEST_BLOCK = re.compile(
    r"^([ \t]*)(?:(?:tasks\.)?test:?|tasks\.\w+[(<][\"']?[Tt]est\b.*?|jacoco\w*) *\{"
    r"(?:.*\},?$|.*(?:\n\1[ \t].*|\n$)*)|^.*\btest\.(?:enabled|onlyIf|ignoreFailures).*",
    re.MULTILINE,
)


def _meaning(text: str) -> list[str]:
    """The lines, less comments and layout."""
    lines = ("".join(line.split()) for line in text.splitlines())
    return [line for line in lines if line and not line.startswith(("#", "//"))]


def _whole(text: str) -> Settings:
    return {"": _meaning(text)}


def _ini(text: str) -> Settings:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {
        f"[{name}]": {key: _meaning(value or "") for key, value in section.items() if key != "deps"}
        for name, section in parser.items()
        if name.startswith(("pytest", "tool:pytest", "coverage:", "tox", "testenv"))
    }


def _pyproject(text: str) -> Settings:
    tools = tomllib.loads(text).get("tool", {})
    return {f"[tool.{name}]": tools.get(name) for name in ("pytest", "coverage", "tox")}


def _cargo(text: str) -> Settings:
    manifest = tomllib.loads(text)
    targets = [manifest.get("package", {}), manifest.get("lib", {})]
    targets += manifest.get("bin", []) + manifest.get("test", [])
    switches = ("autotests", "test", "doctest", "harness")
    return {
        key: [target.get("name", "lib") for target in targets if target.get(key) is False] for key in switches
    }


def _package(text: str) -> Settings:
    package: dict[str, Any] = json.loads(text or "{}")
    scripts = package.get("scripts", {}).items()
    return {name: package.get(name) for name in ("jest", "vitest", "mocha", "ava", "nyc", "c8")} | {
        f"scripts.{name}": command for name, command in scripts if _RUNS_TESTS.search(name)
    }


def _conftest(text: str) -> Settings:
    return _by_name(list(_PYTEST_HOOK.finditer(text)))


def _makefile(text: str) -> Settings:
    text = text.replace("\\\n", " ")
    rules = [rule for rule in _MAKE_RULE.finditer(text) if _RUNS_TESTS.search(rule[1])]
    used = set(re.findall(r"\$[({](\w+)", "".join(rule[0] for rule in rules)))
    return _by_name(rules + [variable for variable in _MAKE_VARIABLE.finditer(text) if variable[1] in used])


def _by_name(matches: list[re.Match[str]]) -> Settings:
    lines: dict[str, list[str]] = {}
    for match in matches:
        lines.setdefault(match[1].strip(), []).extend(_meaning(match[0]))
    return dict(lines)


def _matching(pattern: re.Pattern[str]) -> Callable[[str], Settings]:
    return lambda text: _whole("\n".join(match[0] for match in pattern.finditer(text)))


_READERS: dict[str, Callable[[str], Settings]] = {
    r"\.?pytest\.(ini|toml)|tox\.toml|noxfile\.py|\.coveragerc|\.?codecov\.ya?ml": _whole,
    r"(jest|vitest|playwright|cypress|ava)\.(\w+\.)?(config|workspace)\.\w+|karma\.conf\.\w+": _whole,
    r"\.(mocharc|nycrc|c8rc)(\.\w+)?|\.rspec|\.simplecov": _whole,
    r"nextest\.toml|testng\.xml|junit-platform\.properties": _whole,
    r"tox\.ini|setup\.cfg": _ini,
    r"pyproject\.toml": _pyproject,
    r"Cargo\.toml": _cargo,
    r"package\.json": _package,
    r"conftest\.py": _conftest,
    r"(GNUm|M|m)akefile|.*\.mk|[Jj]ustfile": _makefile,
    r"pom\.xml": _matching(_MAVEN),
    r"build\.gradle(\.kts)?|vite\.config\.\w+": _matching(_TEST_BLOCK),
}


def reader_for(file_name: str) -> Callable[[str], Settings] | None:
    return next((reader for pattern, reader in _READERS.items() if re.fullmatch(pattern, file_name)), None)


def changed_settings(read: Callable[[str], Settings], before: str, after: str) -> list[str]:
    """The names of the settings that differ; "" stands for the file as a whole."""
    try:
        old, new = read(before), read(after)
    except (ValueError, configparser.Error, AttributeError, TypeError):
        # A file that is malformed, or of an unexpected shape, cannot be shown to be harmless.
        old, new = _whole(before), _whole(after)
    return [name for name in old | new if (old.get(name) or None) != (new.get(name) or None)]
