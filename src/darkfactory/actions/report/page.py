"""Gathers what the page shows. Every value reaches it escaped, and it can load nothing from outside."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from darkfactory.actions.checkpoints import catch_up
from darkfactory.actions.home import Home
from darkfactory.actions.report.pictures import pictures_of
from darkfactory.core import dossier
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Asked, Decided, Directed, Started
from darkfactory.core.markup import bullets, inert, paragraphs, printable, section
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.status import status
from darkfactory.core.story import narrate
from darkfactory.core.verdicts import objections
from darkfactory.ledger.spending import spent_by_role

LINES_PER_FILE = 3000
DIFF_LINES = 30_000

# With no links, an address stays in view as the text that it is.
_MARKDOWN = MarkdownIt("js-default").disable(["image", "link", "autolink", "reference"])


@dataclass(frozen=True)
class _File:
    name: str
    lines: list[str]
    left_out: int


def as_markdown(home: Home, run: Snapshot) -> str:
    _check_approved(run)
    spent = spent_by_role(home.ledger.database, run.id)
    text = paragraphs(
        dossier.evidence(run),
        section("Decisions", bullets(f"{_moment(at)}: {line}" for at, line in _decisions(run))),
        section("Cost", bullets(f"{each.role}: ${each.usd:.2f}, calls: {each.calls}" for each in spent)),
        run.spec.markdown,
    )
    return inert(text)


def as_html(home: Home, run: Snapshot) -> str:
    _check_approved(run)
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "markdown": lambda text: Markup(_MARKDOWN.render(text)),
        "inline": lambda text: Markup(_MARKDOWN.renderInline(text)),
        "moment": _moment,
    }
    told = [(event.at, narrate(event.fact)) for event in run.events if not isinstance(event.fact, Started)]
    page = templates.get_template("page.html.jinja").render(
        run=run,
        dossier=dossier,
        objections=objections,
        status=status(run, next_actions(run, time.time())),
        decisions=_decisions(run),
        timeline=[(at, line) for at, line in told if line],
        spent=spent_by_role(home.ledger.database, run.id),
        files=_files(home, run),
        pictures=pictures_of(run, home.evidence),
    )
    return printable(page)


def _check_approved(run: Snapshot) -> None:
    if not (run.approved and run.baseline):
        raise InputError(
            f"Run {run.id} has no evidence yet. `darkfactory status {run.id}` shows where it is."
        )


def _moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _decisions(run: Snapshot) -> list[tuple[float, str]]:
    asked = {event.fact.id: event.fact for event in run.events if isinstance(event.fact, Asked)}
    found = []
    for event in run.events:
        if isinstance(fact := event.fact, Directed):
            found.append((event.at, f"{fact.by} said {fact.verb}. {fact.text}"))
        elif isinstance(fact, Decided):
            asking = asked[fact.asking]
            pairs = zip(asking.questions, fact.answers, strict=False)
            details = [*fact.waived, fact.text, *(f"{question.text} {answer}." for question, answer in pairs)]
            line = f"{asking.title}: {fact.signature} chose {fact.choice}. {' '.join(filter(None, details))}"
            found.append((event.at, line.strip()))
    return found


def whole_diff(home: Home, run: Snapshot) -> str:
    catch_up(home, run)
    return home.forge(run.source.repo).clone.diff(run.source.commit, run.head)


def _files(home: Home, run: Snapshot) -> list[_File]:
    diff, room, files = whole_diff(home, run), DIFF_LINES, []
    for part in re.split(r"^diff --git ", diff, flags=re.MULTILINE)[1:]:
        header, *lines = part.rstrip("\n").split("\n")
        shown = lines[: min(room, LINES_PER_FILE)]
        room -= len(shown)
        old, _, new = header.removeprefix("a/").partition(" b/")
        files.append(_File(new if old == new else header, shown, len(lines) - len(shown)))
    return files
