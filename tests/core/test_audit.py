"""Each invariant, broken by doctoring a sound record."""

from dataclasses import replace

import pytest

from darkfactory.core import facts as f
from darkfactory.core.audit import Auditor, audit
from darkfactory.core.checks import Check, Fault
from darkfactory.core.policy import Policy
from darkfactory.core.results import Plan, Task
from darkfactory.core.script import Played
from tests.support.cast import task
from tests.support.records import DRAFT, merged_run

SOUND = merged_run()
EXTRA = Task(**task("extra"))
AMEND = f.Directed(verb="amend", by="Pat", text="More")


def the(kind, **fields):
    """The first such event."""
    alike = (event for event in SOUND if isinstance(event.fact, kind))
    return next(each for each in alike if all(getattr(each.fact, n) == v for n, v in fields.items()))


def changed(event, **fields):
    return {event.number: [replace(event, fact=event.fact.model_copy(update=fields))]}


def without(event):
    """With its reservation, if it has one."""
    return {each.number: [] for each in SOUND if each is event or (event.slot and each.slot == event.slot)}


def after(event, *added, slot=""):
    return {event.number: [event, *(replace(event, slot=slot, fact=fact) for fact in added)]}


def doctored(edits):
    events = [each for event in SOUND for each in edits.get(event.number, [event])]
    return [replace(event, number=number) for number, event in enumerate(events, 1)]


def asked(topic, subject, *choices, waivable=()):
    return f.Asked(
        id="x", topic=topic, subject=subject, title="", text="", choices=choices, waivable=waivable
    )


def decided(choice, **more):
    return f.Decided(asking="x", choice=choice, by="Pat", via="cli", **more)


def waiver(commit, text="Known"):
    return asked("task", commit, "waive", waivable=["gate-1"]), decided("waive", waived=["gate-1"], text=text)


def acted(event, fact):
    return after(event, f.Started(key="new", doing=""), fact, slot="New-1")


ADMITTED, PLANNED, GATED = the(f.Admitted), the(f.Planned), the(f.Gated, head="t2-0")
SPEC_ASKED, MERGE_ASKED = the(f.Asked, topic="spec"), the(f.Asked, topic="merge")
SPEC_APPROVED, MERGE_APPROVED = (the(f.Decided, asking=each.fact.id) for each in (SPEC_ASKED, MERGE_ASKED))
REJECTED = the(f.Reviewed, head="t1-0", role="security_reviewer")
REVIEWED = the(f.Reviewed, head="t2-0", role="security_reviewer")
MERGED, SCRIPTED = the(f.Published, head="t2-0", integrated=True), the(f.Scripted)
PLANNING, MERGING = (next(e for e in SOUND if e.slot == result.slot) for result in (PLANNED, MERGED))
OPEN = DRAFT.model_copy(update={"spec": DRAFT.spec.model_copy(update={"open_items": ("Which?",)})})
FAULTY = changed(GATED, faults=(Fault(text="No", for_person=True),))
LATE_FAILURE = f.CheckedAll(head="t2-0", faults=[Fault(text="No")], checks=())
AGAIN = f.Started(key="again", doing="")

BREACHES = [
    (1, "item open", changed(ADMITTED, draft=OPEN)),
    (1, "without an approved spec", without(SPEC_APPROVED)),
    (1, "without an approved spec", after(GATED, AMEND)),
    (1, "after its approval", acted(PLANNED, f.Refined(heard=(), draft=DRAFT))),
    (1, "between being shown", acted(SPEC_ASKED, f.Refined(heard=(), draft=OPEN))),
    (2, "while t2 was active", changed(PLANNED, plan=Plan(tasks=PLANNED.fact.plan.tasks[::-1]))),
    (2, "while t1 was active", without(the(f.Published, head="t1-1", integrated=True))),
    (3, "against security-1", changed(REVIEWED, review=REJECTED.fact.review)),
    (3, "against gate-1", FAULTY),
    (3, "against gate-1", FAULTY | after(REVIEWED, *waiver("t1-1"))),
    (3, "needs a reason", FAULTY | after(REVIEWED, *waiver("t2-0", text=" "))),
    (3, "not its head", changed(MERGED, head="other")),
    (4, "protected files", changed(GATED, protected={".gitlab-ci.yml": "blob"})),
    (5, "no reserved action", {MERGING.number: []}),
    (5, "after it had finished", after(PLANNED, PLANNING.fact, slot=PLANNED.slot)),
    (5, "another key", after(PLANNING, AGAIN, slot=PLANNED.slot)),
    (6, "after only 1 failures", after(REJECTED, asked("task", "t1-0", "retry"), decided("retry"))),
    (7, "attempts were spent", changed(ADMITTED, policy=Policy(attempts=1))),
    (7, "fixes were spent", after(SCRIPTED, *[f.Opened(task=EXTRA, kind="fix")] * 4)),
    (7, "without one", after(PLANNING, f.Failed(cause="budget", message=""), AGAIN, slot=PLANNED.slot)),
    (8, "from: gate", without(GATED)),
    (8, "from: security", without(REVIEWED)),
    (8, "from: security", changed(REVIEWED, head="t1-1")),
    (8, "never finished", changed(GATED, checks=(Check(command="a", verdict="passed", exit_code=None),))),
    (8, "checks have not run", changed(GATED, skipped=("sh check.sh",))),
    (9, "No person asked", after(SCRIPTED, f.Opened(task=EXTRA, kind="revision"))),
    (9, "second plan", acted(PLANNED, PLANNED.fact)),
    (9, "a run for other", acted(PLANNED, f.Linked(runs={"other": "run2"}))),
    (9, "never planned", changed(GATED, task="extra")),
    (9, "only a person may", changed(MERGE_APPROVED, via="reconciler")),
    (9, "not on offer", changed(MERGE_APPROVED, asking="another")),
    (9, "had ended", after(MERGE_APPROVED, f.Directed(verb="cancel", by="Pat"))),
    (10, "No person approved", without(MERGE_APPROVED)),
    (10, "No person approved", after(MERGE_APPROVED, f.Directed(verb="steer", by="Pat", text="More"))),
    (10, "not the integration head", changed(MERGE_ASKED, subject="t1-1")),
    (10, "not observed", without(the(f.BaseObserved))),
    (10, "base-update is not finished", changed(the(f.BaseObserved), commit="1", merged="2")),
    (10, "check-fix is not finished", acted(SCRIPTED, LATE_FAILURE)),
    (10, "never ready", after(GATED, f.Landing(outcome="landed", by="Sam"))),
    (11, "has not passed", changed(SCRIPTED, played=Played(passed=False))),
    (11, "has not passed", changed(SCRIPTED, product="tree-t1-1")),
    (11, "has not passed", after(SCRIPTED, AMEND, SPEC_ASKED.fact, SPEC_APPROVED.fact)),
    (11, "No scenario covers", without(the(f.ScenariosWritten))),
    (12, "only one", after(GATED, SOUND[0].fact)),
]


def test_what_the_reducer_does_is_sound():
    assert audit(SOUND) == []


@pytest.mark.parametrize(("invariant", "said", "edits"), BREACHES, ids=[f"{n} {s}" for n, s, _ in BREACHES])
def test_a_doctored_record_is_caught(invariant, said, edits):
    found = audit(doctored(edits))
    assert any(each.invariant == invariant and said in each.message for each in found), found


def test_a_waiver_holds_for_its_own_commit():
    assert audit(doctored(FAULTY | after(REVIEWED, *waiver("t2-0")))) == []


def test_a_merge_that_was_under_way_when_the_spec_was_amended_is_no_breach():
    assert audit(doctored(after(MERGING, AMEND))[: MERGED.number + 1]) == []


def test_events_one_at_a_time_show_a_gap_and_a_stale_lease_where_they_are():
    auditor = Auditor()
    assert [auditor.feed(event, epoch) for event, epoch in zip(SOUND, (None, 3), strict=False)] == [[], []]
    assert [(each.invariant, each.fact) for each in auditor.feed(SOUND[2], 1)] == [(5, 3)]
    assert 12 in [each.invariant for each in auditor.feed(SOUND[4], 3)]
