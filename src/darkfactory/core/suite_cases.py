"""The test cases in a source file, and the marks that keep tests from running or counting."""

import re
from bisect import bisect_right
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    body: str
    """Without layout, so that a renamed test can be recognised."""
    assertions: tuple[str, ...]


class Skip(NamedTuple):
    mark: str
    owner: str
    """The test or group that it applies to; empty for the whole file."""


class Suite(NamedTuple):
    cases: list[Case]
    skips: list[Skip]
    assertions: tuple[str, ...]
    """Those in helpers too."""


class Language(NamedTuple):
    files: str
    comments: str
    cases: str
    """Has a group `name`."""
    skips: str


_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TITLE = r"""(?P<quote>["'`])(?P<name>(?:\\.|(?!(?P=quote))[^\\\n])*)(?P=quote)"""
_SLASH_COMMENTS = r"//(?!go:build|\s\+build).*|/\*(?s:.*?)\*/"
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_DECLARATION = re.compile(r"\b(?:def|class|void|fun|fn|mod)\s+(\w+|`[^`]+`)")
_ASSERTION = re.compile(
    r"\b(?:(?:debug_)?assert|refute|expect\b|must_|should\b|raises\b|require\.[A-Z]|t\.(?:Error|Fatal)).*"
)
_VACUOUS = re.compile(r"assert(?:True|\.ok|!)?\(?(?:[Tt]rue|1)\)?;?|assert.*or(?:True|1)|expect\(true\).*")
_GROUP_TITLE = re.compile(r"[ (]\s*" + _TITLE)

_LANGUAGES = (
    Language(
        files=r"(^|/)(test[^/]*|[^/]*_tests?)\.py$",
        comments=r"""#.*|\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''""",
        cases=r"^[ \t]*(?:async +)?def +(?P<name>test\w*)",
        skips=r"@(?:\w+\.)*(?:skip(?:if|If|Unless)?|xfail|expectedFailure)\b|\bmark\.(?:skip(?:if)?|xfail)\b"
        r"|\bpytest\.(?:skip|xfail|importorskip)\b|\.skipTest\b|\braise (?:\w+\.)?SkipTest\b"
        r"|\b__test__ *= *False",
    ),
    Language(
        files=r"([._-](test|spec|cy)|(^|/)(__tests__|tests?|spec)/.*|(^|/)test)\.[cm]?[jt]sx?$",
        comments=_SLASH_COMMENTS,
        cases=rf"(?<![\w.$])[xf]?(?:it|test|specify)(?:\.(?!describe|step)\w+(?:{_ARGUMENTS}|`[^`]*`)??)*"
        rf"\(\s*{_TITLE}",
        skips=r"\b(?:it|test|describe|context|suite|this|t|ctx)(?:\.\w+)*?"
        r"\.(?:skip|skipIf|runIf|only|todo|fixme|fail|fails|failing)\b"
        r"|(?<![\w.$])(?:x(?:it|test|describe|context)|f(?:it|describe))(?=\(\s*[\"'`]|\.each)"
        r"|(?<=[\"'`], \{ )(?:skip|only|todo)(?=:)",
    ),
    Language(
        files=r"_test\.go$",
        comments=_SLASH_COMMENTS,
        cases=r"(?:^func (?:\([^)]*\) )?(?=Test|Fuzz|Example)|\bt\.Run\(\")(?P<name>(?<=\")[^\"\n]+|\w+)",
        skips=r"\b(?:[tbf]|tb|T\(\))\.Skip(?:f|Now)?\b|^//(?:go:build| \+build) .*",
    ),
    Language(
        files=r"(^|/)(src/test/.*|Test[^/]*|[^/]*(Tests?|IT))\.(java|kt)$",
        comments=_SLASH_COMMENTS,
        cases=r"(?:@(?:\w+\.)*(?:\w*Test|TestFactory)\b(?:(?!\bclass\b)[^;]){0,2000}?\b(?:void|fun|Stream<\w+>)"
        r"|\bpublic void(?= test))\s+(?P<name>\w+|`[^`]+`)",
        skips=r"@(?:\w+\.)*(?:Disabled\w*|Enabled(?:If|On|For)\w*|Ignore)\b|\bassume(?:True|False|That)\b"
        r"|@Test\([^)]*enabled *= *false",
    ),
    Language(
        files=r"(_(spec|test)|(^|/)test_[^/]*)\.rb$",
        comments=r"#.*|^=begin(?s:.*?)^=end",
        cases=r"^[ \t]*(?:def (?=test_)|[xf]?(?:it|test|specify|scenario|example)[ (]+[\"'{])"
        r"(?P<name>(?<=[\"'{]).+(?=[\"'}])|\w+)",
        skips=r"^[ \t]*(?:skip|pending|[xf](?:it|specify|scenario|describe|context))\b(?! *=)"
        r"|(?<=, )(?::(?:skip|pending|focus)\b|(?:skip|pending|focus):(?= *(?:true|[\"'])))",
    ),
    Language(
        files=r"\.rs$",
        comments=_SLASH_COMMENTS,
        cases=r"#\[(?:\w+::)*(?:test|rstest|test_case)\b[^{]{0,2000}?\bfn\s+(?P<name>\w+)",
        skips=r"#\[(?:ignore\b|cfg_attr\(.*\bignore\b)",
    ),
)


def language_of(path: str) -> Language | None:
    """None unless a test runner would look for tests in this file."""
    return next((language for language in _LANGUAGES if re.search(language.files, path)), None)


def read_suite(language: Language, source: str) -> Suite:
    code = re.sub(
        f"(?P<comment>{language.comments})|{_STRING}",
        lambda found: "" if found["comment"] else found[0],
        source,
        flags=re.MULTILINE,
    )
    strings = [found.span() for found in re.finditer(_STRING, code)]

    def outside_strings(pattern: str) -> list[re.Match[str]]:
        return [
            found
            for found in re.finditer(pattern, code, re.MULTILINE)
            if not (index := bisect_right(strings, (found.start(), 0)))
            or strings[index - 1][1] <= found.start()
        ]

    heads = outside_strings(language.cases)
    bodies = [(head["name"], _body(code, head)) for head in heads]
    cases = [Case(name, "".join(body.split()), _assertions(body)) for name, body in bodies]
    skips = [Skip(mark[0].strip(), _owner(code, mark, heads)) for mark in outside_strings(language.skips)]
    return Suite(cases, skips, _assertions(code))


def _assertions(code: str) -> tuple[str, ...]:
    lines = ("".join(line.split()) for line in _ASSERTION.findall(code))
    return tuple(line for line in lines if not _VACUOUS.fullmatch(line))


def _body(code: str, head: re.Match[str]) -> str:
    """From the test's name to the end of the lines that are indented under it."""
    line = code[code.rfind("\n", 0, head.end()) + 1 : head.end()]
    indent = len(line) - len(line.lstrip())
    block = re.compile(rf".*(?:\n(?:[ \t]{{{indent + 1},}}.*|[ \t]*\).*|$))*", re.MULTILINE).match(
        code, head.end()
    )
    return block[0] if block else ""


def _owner(code: str, mark: re.Match[str], heads: list[re.Match[str]]) -> str:
    if mark[0].startswith(("@", "#[")):
        declared = _DECLARATION.search(code, mark.end())
        return declared[1] if declared else ""
    is_a_call = re.search(r"(?:pytest|self|this|\b[tbf]|\))\.|^\s*(?:skip|pending)$|assume", mark[0])
    if not is_a_call and (title := _GROUP_TITLE.match(code, mark.end())):
        return title["name"]
    line = code[code.rfind("\n", 0, mark.start()) + 1 : mark.end()]
    index = bisect_right(heads, mark.start(), key=lambda head: head.start())
    if index and (line[0].isspace() or heads[index - 1].start() >= mark.end() - len(line)):
        return heads[index - 1]["name"]
    return ""
