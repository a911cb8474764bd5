"""What GitLab finds in text: quick actions, mentions and the issues that it closes."""

import re
from html import escape
from html.parser import HTMLParser

from markdown_it import MarkdownIt

COMMANDS = """
    add_child add_contacts add_email approve assign assign_reviewer award blocked_by blocks cc
    checkin_reminder clear_health_status clear_weight clone close confidential convert_to_ticket
    copy_metadata create_merge_request done draft due duplicate epic estimate estimate_time health_status
    internal_note iteration label labels link lock merge milestone move page promote promote_to
    promote_to_incident publish react ready reassign reassign_reviewer rebase relabel relate remove_child
    remove_due_date remove_epic remove_estimate remove_iteration remove_label remove_milestone remove_parent
    remove_reviewer remove_time_spent remove_zoom reopen open request_review reviewer run_pipeline
    set_parent severity shrug spend spend_time spent status submit_review subscribe tableflip target_branch
    timeline title todo type unapprove unassign unassign_reviewer unlabel unlink unlock unsubscribe weight
    zoom
""".split()  # noqa: SIM905
_COMMAND = re.compile(
    rf"`(?s:.+?)`|^/(?P<name>{'|'.join(COMMANDS)})(?: (?P<argument>[^\n]*))?[ \t]*(?:\n|\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_MENTION = re.compile(r"(?<!\w)@([\w.](?:[\w./-]*[\w-])?)", re.ASCII)
_ISSUE = (
    r"(?:(?P<path>[\w./-]+)?#|GL-|(?P<url>https?://\S+?)/(?:-/)?(?:issues(?:/incident)?|work_items)/)"
    r"(?P<iid>\d+)"
)
_KEYWORD = r"[Cc]los(?:e[sd]?|ing)|[Ff]ix(?:e[sd]|ing)?|[Rr]esolv(?:e[sd]?|ing)|[Ii]mplement(?:s|ed|ing)?"
_CLOSING = re.compile(
    rf"\b(?:{_KEYWORD}):? +(?:(?:issues? +)?{_ISSUE}(?: *,? +and +| *,? *)?|[A-Z][A-Z0-9_]+-\d+)+"
)


def _render_special(_renderer, tokens, index, *_):
    """A backslash keeps a character from starting a reference; an entity does not."""
    token = tokens[index]
    hidden = token.info == "escape" and token.content == "@"
    return "<span>@</span>" if hidden else escape(token.content)


_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("text_join")
_MARKDOWN.add_render_rule("text_special", _render_special)


def extract_commands(text):
    """The text without its quick actions, and each (name, argument). Only top-level paragraphs count."""
    text = text.replace("\r", "")
    if not re.search(r"^/", text, re.MULTILINE):
        return text.rstrip(), []
    commands = []

    def take(match):
        if not match["name"]:
            return match[0]
        commands.append((match["name"].lower(), (match["argument"] or "").strip()))
        return ""

    lines = [f"{line}\n" for line in text.split("\n")]
    for token in _MARKDOWN.parse(text):
        if token.type == "paragraph_open" and token.level == 0:
            start, end = token.map
            lines[start:end] = [_COMMAND.sub(take, "".join(lines[start:end])), *[""] * (end - start - 1)]
    return "".join(lines).rstrip(), commands


class _Prose(HTMLParser):
    SKIPPED = ("a", "code", "pre", "style")

    def __init__(self):
        super().__init__()
        self.pieces, self.depth = [], 0

    def handle_starttag(self, tag, _attributes):
        self.depth += tag in self.SKIPPED

    def handle_endtag(self, tag):
        self.depth = max(0, self.depth - (tag in self.SKIPPED))

    def handle_data(self, data):
        if not self.depth:
            self.pieces.append(data)


def mentioned(text, *, markdown=True):
    """The names after an @. A title is not Markdown, so nothing in it is taken for code."""
    if markdown and ("@" in text or "&" in text):
        prose = _Prose()
        prose.feed(_MARKDOWN.render(text))
        prose.close()
        text = "\n".join(prose.pieces)
    return list(dict.fromkeys(name.lower() for name in _MENTION.findall(text)))


def closed_by(text):
    """(project path, URL or None; iid). The pattern runs on the raw text, so code does not protect."""
    statements = (match[0] for match in _CLOSING.finditer(text))
    references = (match for statement in statements for match in re.finditer(_ISSUE, statement))
    return [(match["path"] or match["url"], int(match["iid"])) for match in references]
