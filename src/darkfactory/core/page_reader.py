"""The commands and the paths that a Markdown page names."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from darkfactory.core.guides import IMPORT
from darkfactory.core.page_commands import looks_like_command

_PARSER = MarkdownIt("commonmark").enable("table").use(front_matter_plugin).use(admon_plugin)
_SHELLS = ("sh", "bash", "shell", "zsh")
_SESSIONS = ("console", "shell-session", "shellsession", "terminal")
_OTHER_SHELLS = ("powershell", "pwsh", "ps1", "bat", "cmd", "fish")
_PLAIN = ("", "text", "txt", "plain")
_PROMPT = re.compile(r"\s*\$ ")
_COMPOUND = re.compile(r"<<-?\s*['\"]?\w|(?:\b(?:do|then)|^case .* in|[{(])\s*$", re.MULTILINE)
_DESCRIPTION = re.compile(r"(?<=\S) {3,}[A-Za-z][^'\"]*$")
_COMMENT = re.compile(r"\s+#(?: [^\n]*)?$")
_PATH = re.compile(r"([\w.*][\w.*@+/-]*)(?::\d+(?:-\d+)?|::?[A-Za-z_][\w:]*)?")
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]*:|//")


@dataclass
class Page:
    blocks: list[list[str]] = field(default_factory=list)
    """Commands that follow one another."""
    mentions: set[str] = field(default_factory=set)
    """Commands inside a sentence, which may only be naming one."""
    foreign: list[str] = field(default_factory=list)
    """Blocks for a shell that the sandbox does not have."""
    links: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Code spans that may be paths."""

    @property
    def texts(self) -> set[str]:
        return {*(line for block in self.blocks for line in block), *self.foreign, *self.links, *self.names}


def is_markdown(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in (".md", ".markdown", ".mdx")


def read_page(text: str, programs: Collection[str] = (), *, imports: bool = False) -> Page:
    """`programs` are the project's own. With `imports`, `@path` is a link, as it is in a guide."""
    page = Page()
    for token in _PARSER.parse(text):
        if token.type in ("fence", "code_block"):
            _read_block(page, token, programs)
        for span in token.children or ():
            target = str(span.attrs.get("href") or span.attrs.get("src") or "")
            if span.type == "code_inline":
                _read_span(page, span.content.strip(), programs)
            elif span.type == "text" and imports:
                page.links += IMPORT.findall(span.content)
            elif not _ADDRESS.match(target) and (path := re.split("[#?]", target)[0]):
                page.links.append(unquote(path))
    return page


def _read_span(page: Page, text: str, programs: Collection[str]) -> None:
    if found := _PATH.fullmatch(text):
        page.names.append(found[1])
    elif " " in text and looks_like_command(command := text.removeprefix("$ "), programs):
        page.blocks.append([command])
        page.mentions.add(command)


def _read_block(page: Page, token: Token, programs: Collection[str]) -> None:
    language = re.split(r"[\s{,]", token.info.strip().lower())[0]
    if language in _OTHER_SHELLS:
        page.foreign.append(token.content.strip())
    if language not in (*_SHELLS, *_SESSIONS, *_PLAIN):
        return
    lines = token.content.splitlines()
    if any(map(_PROMPT.match, lines)):
        commands = list(_commands(_typed(lines)))
    elif language in _SHELLS:
        commands = [token.content.strip()] if _COMPOUND.search(token.content) else list(_commands(lines))
    else:
        # Without a language, a block may as well be output, or a table of commands and what they do.
        bare = [_DESCRIPTION.sub("", line) for line in lines]
        commands = [each for each in _commands(bare) if looks_like_command(each, programs)]
    if commands:
        page.blocks.append(commands)


def _typed(lines: list[str]) -> list[str]:
    """A session without its prompts and its output."""
    typed: list[str] = []
    for line in lines:
        if prompt := _PROMPT.match(line):
            typed.append(line[prompt.end() :])
        elif typed and typed[-1].endswith("\\"):
            typed.append(line.removeprefix("> "))
    return typed


def _commands(lines: list[str]) -> Iterator[str]:
    pending = ""
    for line in lines:
        if not pending and line.strip()[:1] in ("", "#"):
            continue
        pending = f"{pending}\n{line}".strip()
        if _is_complete(pending):
            bare = _COMMENT.sub("", pending)
            yield bare if _is_complete(bare) else pending
            pending = ""
    if pending:
        yield pending


def _is_complete(command: str) -> bool:
    try:
        shlex.split(_COMMENT.sub("", command))
    except ValueError:
        try:
            shlex.split(command)
        except ValueError:
            return False
    return not command.endswith(("\\", "|", "&&"))
