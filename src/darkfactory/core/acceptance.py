"""What stands against accepting the current product, and what people may rule about it."""

from darkfactory.core.facts import Decided, Scripted
from darkfactory.core.results import Scenario
from darkfactory.core.snapshot import Note, Snapshot, Waiver
from darkfactory.core.verdicts import Objection

APPLICATION = "application"


def uat_objections(run: Snapshot) -> list[Objection]:
    acceptance, found = run.acceptance, []
    if down := acceptance.down:
        at_base = run.base_checks.application
        text = f"The application did not start, or did not stay up: {down.command}\n{down.output}"
        found.append(Objection(APPLICATION, text, for_person=bool(at_base and at_base.verdict == "failed")))
    found += [objection for key in run.scenarios if (objection := _against(run, key))]
    return [objection for objection in found if objection.id not in acceptance.waivers]


def _against(run: Snapshot, key: str) -> Objection | None:
    scenario = run.scenarios[key]
    if lacking := run.acceptance.lacking.get(key):
        return Objection(key, f"{scenario}\nThe test data is missing: {lacking}", for_person=True)
    if (played := run.acceptance.played.get(key)) is None:
        return None
    scripted = run.scripts[key]
    steps = [f"{number}. {step.describe()}" for number, step in enumerate(scripted.script.steps, 1)]
    if not played.passed:
        report = scripted.defect if scripted.product == run.product else ""
        flaky = "FLAKY: it has also passed on this same code." if key in run.acceptance.flaky else ""
        parts = [str(scenario), flaky, report, *steps, played.message, played.page, played.log]
        # A waiver lapses with its commit, but no coder should undo what a person chose to leave.
        waived = any(key in earlier.waivers for earlier in run.evidence.values())
        return Objection(key, "\n".join(filter(None, parts)), for_person=waived)
    if proves_nothing_new(scenario, scripted):
        why = f"This is meant to be new, but it passes without the change too: {scripted.held_before}"
        return Objection(key, "\n".join([str(scenario), why, *steps]), for_person=True)
    return None


def proves_nothing_new(scenario: Scenario, scripted: Scripted) -> bool:
    """What is absent may always have been, so a script that asserts an absence counts as a regression."""
    absence = any(step.expects_absence for step in scripted.script.steps)
    return scenario.kind == "new" and scripted.on_base == "passed" and not absence


def retry_acceptance(run: Snapshot, decision: Decided, note: Note) -> None:
    failures = uat_objections(run)
    if decision.text or not all(failure.for_person for failure in failures):
        run.uat_extensions += 1
        run.acceptance.fix_ordered = True
        run.inbox += [note] if decision.text else []
        return
    # The coder has nothing to mend and nothing new to hear, so only the tests run again.
    run.retests += 1
    run.acceptance.down = None
    for key in (failure.id for failure in failures):
        run.acceptance.lacking.pop(key, None)
        if (played := run.acceptance.played.pop(key, None)) and played.passed:
            _forget_script(run, key)


def rule_on_scenarios(run: Snapshot, decision: Decided) -> None:
    """A correction, a reclassification or a waiver."""
    for key in decision.waived:
        if decision.choice == "waive":
            waiver = Waiver(f"the scenario {key}", run.head, decision.text, decision.signature)
            run.acceptance.waivers[key] = waiver
            continue
        scenario = run.scenarios[key]
        if decision.choice == "reclassify":
            run.scenarios[key] = scenario.model_copy(update={"kind": "regression"})
            run.rulings.append(f"{decision.signature} reclassified {key} as a regression: {decision.text}")
        else:
            then = f"{scenario.then}\nA correction by a person, which overrides the above: {decision.text}"
            run.scenarios[key] = scenario.model_copy(update={"then": then})
            run.rulings.append(f"{decision.signature} corrected {key}: {decision.text}")
            run.retests += 1
            _forget_script(run, key)
    _end_dispute(run, decision)


def _forget_script(run: Snapshot, key: str) -> None:
    run.scripts.pop(key, None)
    for acceptance in run.evidence.values():
        for results in (acceptance.played, acceptance.flaky, acceptance.lacking):
            results.pop(key, None)


def _end_dispute(run: Snapshot, decision: Decided) -> None:
    if (task := run.active) is None:
        return
    task.disputes = tuple(key for key in task.disputes if key not in decision.waived)
    if all(failure.for_person for failure in uat_objections(run)):
        task.state = "superseded"
        return
    text = f"{decision.by} upheld your dispute of {', '.join(decision.waived)}: {decision.text}"
    run.inbox.append(Note(decision.asking, f"{text}\nLeave that as it is, and fix the other failures."))
    task.blocked = task.blocked if task.disputes else ""
