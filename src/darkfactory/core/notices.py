"""When people are told about a run, and in what words."""

import re

from darkfactory.core import briefing
from darkfactory.core.actions import Agenda
from darkfactory.core.facts import CreditRestored, Directed, Failed, Posted, Started
from darkfactory.core.markup import one_line, printable
from darkfactory.core.snapshot import Snapshot

# Chat services escape in different ways, or not at all. None takes a full-width character for markup.
_WIDENED = {ord(each): ord(each) + 0xFEE0 for each in '@<>&*_~`[]{}|\\#"'}
_ADDRESS = re.compile(r"[.:](?=\S)")
_NO_WORK = (Started, Failed, CreditRestored, Directed, Posted)
"""It is the same wait for credit until some other fact comes."""


def occasion(run: Snapshot, agenda: Agenda) -> str:
    """Names what people should hear of now, if anything. They hear of each occasion once."""
    if run.outcome:
        return "end"
    if run.asking:
        # The reconciler retries a blocked merge by itself, and each refusal is a new asking.
        return f"landing-{run.asking.subject}" if run.asking.topic == "landing" else run.asking.id
    if agenda.out_of_quota:
        return f"credit-{max(event.number for event in run.events if not isinstance(event.fact, _NO_WORK))}"
    return ""


def plain(text: str) -> str:
    """Reads much the same, but mentions nobody, links nowhere and fills no placeholder of a template."""
    return _ADDRESS.sub("\\g<0>\u200b", one_line(printable(text)).translate(_WIDENED))


def message(run: Snapshot, cost_usd: float, link: str) -> tuple[str, str]:
    """A subject and a body."""
    about = f"{plain(run.heading)} ({plain(run.source.name)})"
    cost = f"Cost: {briefing.spending(run, cost_usd)}."
    if run.outcome:
        unverified = run.landing and not run.landing.verified
        doubt = " UNVERIFIED: what landed differs from what was approved." if unverified else ""
        return f"Run {run.id} was {run.outcome}", f"{about}\nIt cost ${cost_usd:.2f}.{doubt}\n{link}"
    if run.asking is None:
        advice = "Add credit or raise the limit of the model key. The run then goes on by itself."
        return f"Run {run.id} is waiting for model credit", "\n".join([about, advice, link])
    lines = [about, f"You decide {briefing.deciding(run.asking)}", cost, link]
    lines.append("On that page, open the three-dot menu at the top right and choose Resume.")
    if run.approvers:
        lines.append(f"Only {plain(', '.join(run.approvers))} may answer, approve or waive, in GitLab.")
    if run.asking.topic == "merge" and run.final_request:
        lines.append(f"The merge request: {run.final_request.url}")
    lines.append(f"In a terminal: darkfactory status {run.id}")
    return f"Run {run.id} needs you: {plain(run.asking.title)}", "\n".join(lines)
