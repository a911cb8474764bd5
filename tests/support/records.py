"""A whole run's record from the real reducer, with canned results and no I/O."""

from darkfactory.core import actions, facts
from darkfactory.core.checks import Check
from darkfactory.core.config import Config
from darkfactory.core.drafts import Draft
from darkfactory.core.facts import Event
from darkfactory.core.fold import fold
from darkfactory.core.policy import Policy
from darkfactory.core.reducer import next_actions
from tests.core.sample_spec import spec_with
from tests.support.cast import task
from tests.support.ledgers import REQUESTED, RUN

CONFIG = Config.model_validate({"checks": ["sh check.sh"], "uat": {"start": "serve"}})
DRAFT = Draft(spec=spec_with(), source=REQUESTED.sources[0], config=CONFIG, config_origin="option")
PROSE = "Words that belong in no receipt."
_SCENARIO = {"criteria": ["AC-1", "AC-2"], "kind": "regression"}
_SCRIPT = {"steps": [{"do": "goto", "path": "/"}, {"do": "expect_text", "text": PROSE}]}


def _result(run, action, second_task, scenario):
    match action:
        case actions.Admit():
            return facts.Admitted(policy=Policy(), draft=DRAFT)
        case actions.RunBaseline():
            return facts.Baselined()
        case actions.MakePlan():
            return facts.Planned(heard=(), plan={"tasks": [task("t1", goal=PROSE), task(second_task)]})
        case actions.WriteScenarios():
            written = _SCENARIO | {"key": scenario} | dict.fromkeys(["given", "when", "then"], PROSE)
            return facts.ScenariosWritten(written={"scenarios": [written]})
        case actions.Code():
            head = None if action.task == "docs" else f"{action.task}-{action.submission}"
            return facts.Coded(task=action.task, heard=(), work={"summary": PROSE}, head=head)
        case actions.Gate():
            check = Check(command=PROSE, verdict="passed", output=PROSE)
            found = {"faults": (), "checks": [check], "weakened": (), "protected": {}, "protected_diff": ""}
            return facts.Gated(**vars(action), **found, product=f"tree-{action.head}", size="")
        case actions.Judge():
            rejects = (action.head, action.role) == ("t1-0", "security_reviewer")
            findings = [{"severity": "major", "path": "a.py", "message": PROSE}] * rejects
            review = {"verdict": "fail" if rejects else "pass", "findings": findings}
            return facts.Reviewed(**vars(action), review=review)
        case actions.Publish() | actions.Integrate():
            merges = isinstance(action, actions.Integrate)
            ref = run.ref(None if merges else run.active)
            return facts.Published(**vars(action), ref=ref, location=ref, integrated=merges)
        case actions.WriteScript():
            return facts.Scripted(**vars(action), script=_SCRIPT, defect="", played={"passed": True})
        case actions.ObserveBase():
            return facts.BaseObserved(commit=run.source.commit)
        case actions.Land():
            return facts.Landing(outcome="landed", detail=action.head)
    raise AssertionError(f"There is no canned result for {action}.")


def merged_run(second_task="t2", scenario="archived"):
    """Two tasks, the first of which a reviewer rejects once. A person approves all that is asked."""
    events = [Event(1, 0, "", REQUESTED.model_copy(update={"request": PROSE}))]

    def add(fact, slot=""):
        events.append(Event(len(events) + 1, 0, slot, fact))

    while not (run := fold(RUN, events)).outcome:
        if run.asking:
            add(facts.Decided(asking=run.asking.id, choice="approve", by="Pat", via="cli", text=PROSE))
        for step in next_actions(run, 0).steps:
            if isinstance(step.action, actions.Record):
                add(step.action.fact, step.slot)
            else:
                add(facts.Started(key=step.key, doing=PROSE), step.slot)
                add(_result(run, step.action, second_task, scenario), step.slot)
    return events


def offered_for_merging(**names):
    """That run's snapshot when its last question is asked."""
    events = merged_run(**names)
    asked = next(event for event in events if getattr(event.fact, "topic", "") == "merge")
    return fold(RUN, events[: asked.number])
