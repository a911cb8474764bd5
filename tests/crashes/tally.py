"""What a run that was killed has left in the world, against one that was left in peace."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field

from sqlmodel import select

from darkfactory.actions.verifying import verify
from darkfactory.core.facts import Asked, Failed
from darkfactory.core.verdicts import attempts_spent
from darkfactory.ledger.tables import CallRow
from tests.support.repos import git
from tests.support.waiting import alive

ENDING_SECONDS = 60


@dataclass
class Footprint:
    effects: Counter
    """As git and GitLab report them."""
    replies: Counter
    """The model's replies that the ledger holds, by role."""


def footprint(home, run_id, repo, project=None):
    effects = Counter(f"commit {line}" for line in git(repo, "log", "--format=%s", "main").splitlines())
    effects.update(f"ref {line}" for line in git(repo, "for-each-ref", "--format=%(refname)").splitlines())
    files = git(repo, "ls-tree", "-r", "--name-only", "main").splitlines()
    effects.update(f"file {name}" for name in files if name != "ran.txt")
    if "ran.txt" in files:
        effects.update(f"command {line}" for line in git(repo, "show", "main:ran.txt").splitlines())
    if project:
        effects.update(f"request {each.state}" for each in project.merge_requests)
        for place in (*project.merge_requests, *project.issues):
            notes = [note for note in place.comments if note.author.bot]
            effects[f"notes on {type(place).__name__} {place.iid}"] = len(notes)
    return Footprint(effects, Counter(call.role for call in _calls(home, run_id, "completed")))


def _calls(home, run_id, outcome):
    query = select(CallRow).filter_by(run_id=run_id, outcome=outcome)
    return home.ledger.database.read(lambda connection: connection.execute(query).all())


@dataclass
class Tally:
    runs: int = 0
    kills: Counter = field(default_factory=Counter)
    faults: dict = field(default_factory=dict)
    """Lists, by kind. All must be empty."""
    cut_off: int = 0
    """Model calls that a kill cut off, and that were charged at their ceiling."""
    in_flight: int = 0
    """Of those, the ones whose last byte had left the server."""

    def add(self, home, run_id, found, control, completed):
        """`completed` is the model server's own list of the requests that it answered in full."""
        run, cut_off = home.ledger.snapshot(run_id), len(_calls(home, run_id, "ambiguous"))
        twice = len(completed) - len(set(map(json.dumps, completed)))
        self.runs, self.cut_off, self.in_flight = (
            self.runs + 1,
            self.cut_off + cut_off,
            self.in_flight + twice,
        )
        # A command that a kill cut off is not run again, so it may be missing.
        missing = [each for each in control.effects - found.effects if not each.startswith("command")]
        facts = [event.fact for event in run.events]
        troubles = [fact for fact in facts if isinstance(fact, Failed) and fact.cause != "transient"]
        asked = [
            fact.title for fact in facts if isinstance(fact, Asked) and fact.topic not in ("spec", "merge")
        ]
        repeated = [*(found.replies - control.replies).elements(), *["unaccounted"] * (twice - cut_off)]
        self._note("lost runs", [] if run.outcome == "merged" and not missing else [(run.outcome, missing)])
        self._note("duplicate effects", (found.effects - control.effects).elements())
        self._note("completed model calls repeated", repeated)
        self._note("attempts charged", [task.key for task in run.tasks for _ in range(attempts_spent(task))])
        self._note("needless questions", [*asked, *troubles])
        self._note("flaws found by verify", verify(home, run_id).faults)

    def add_survivors(self, processes):
        """`processes` are all that the victims had started."""
        deadline = time.monotonic() + ENDING_SECONDS
        while alive(processes) and time.monotonic() < deadline:
            time.sleep(0.1)
        self._note("processes left", alive(processes))

    def _note(self, kind, found):
        self.faults.setdefault(kind, []).extend(found)

    @property
    def wrong(self):
        return {kind: found for kind, found in self.faults.items() if found}

    def __str__(self):
        figures = {"runs": self.runs, "kills": self.kills.total()}
        figures |= {f"  {kind}": count for kind, count in sorted(self.kills.items())}
        figures |= {"model calls cut off": self.cut_off, "  after their last byte was sent": self.in_flight}
        figures |= {kind: len(found) for kind, found in self.faults.items()}
        return "\n".join(["", *(f"{name:<44}{count:>4}" for name, count in figures.items())])
