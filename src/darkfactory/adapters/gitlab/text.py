"""The one function through which all text reaches GitLab, where it would otherwise act in the bot's name."""

import re
from typing import Literal

from darkfactory.core.markup import inert, one_line, printable

Place = Literal["title", "body", "commit"]

_LIMITS = {"title": 240, "body": 240_000, "commit": 20_000}
"""In characters, such that any text stays within GitLab's limits in bytes."""
_CUT = "\n\n… The rest is too long for GitLab: see the run in Prefect."
# GitLab's patterns take only ASCII for a word's characters.
# A zero-width space leaves the text reading the same, in code blocks too, and GitLab no longer matches it.
_QUICK_ACTION = re.compile(r"^([ \t]*)(?=/)", re.MULTILINE)
_MENTION = re.compile(r"(?<![^\W_])@(?=[\w.\\&])|&(?=#\w+;|commat;|sol;)", re.ASCII)
_CLOSING = re.compile(
    r"\b((?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):?)"
    # A spec's own ids pass for Jira's. They close nothing, but a reference may follow them.
    r"(?=\s+(?:(?:FR|AC)-\d++)*(?:issues?\s+)?(?:[\w./-]{0,2000}+#\d|GL-\d|\[(?:issue|work_item):"
    r"|https?://\S{1,2000}/(?:issues(?:/incident)?|work_items)/\d|(?!FR-|AC-)(?-i:[A-Z][A-Z0-9_]+)-\d))",
    re.IGNORECASE | re.ASCII,
)
_SKIPS_CI = re.compile(r"\[(ci[ _-]skip|skip[ _-]ci)\]", re.IGNORECASE)
_MAKES_DRAFT = re.compile(r"\A(?=\s*(?:draft:|\[draft\]|\(draft\)|wip\b|\[wip\]))", re.IGNORECASE)
_FIXUP = re.compile(r"(?:fixup|squash)(?=!)")
"""Anywhere in a commit's title, these make its merge request a draft."""


def as_text(text: str, place: Place = "body") -> str:
    text = printable(text.replace("\r", ""))
    if place == "title":
        text = one_line(text)
    if len(text) > _LIMITS[place]:
        text = text[: _LIMITS[place]] + (_CUT if place == "body" else "")
    text = _SKIPS_CI.sub(r"(\1)", _CLOSING.sub(r"\1 (ref)", text))
    text = _MENTION.sub("\\g<0>\u200b", text)
    if place == "body":
        return _QUICK_ACTION.sub("\\1\u200b", inert(text)).rstrip()
    text = _FIXUP.sub("\\g<0>\u200b", _MAKES_DRAFT.sub("Re: ", text))
    return text[:245] if place == "title" else text
