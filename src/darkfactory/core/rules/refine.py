"""From a request to an approved spec, with a baseline that the gate can rely on."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, Admit, ObserveBase, Refine, RunBaseline, Shelve
from darkfactory.core.installers import unusual_setup
from darkfactory.core.markup import fenced
from darkfactory.core.snapshot import Note, Snapshot

CONFIG_REPAIRS = 3


def refine(run: Snapshot) -> list[Action]:
    if not run.admitted:
        return [Admit()]
    for task in run.tasks:
        if task.state == "superseded" and task.base and not task.shelved:
            return [Shelve(task.key)]
    if run.frozen:
        return []
    if run.questions:
        return [askings.questions(run)]
    if run.inbox or not run.draft:
        return [Refine(tuple(run.inbox))]
    return _trust_setup(run) or _repair_config(run) or baseline(run) or [askings.spec(run)]


def baseline(run: Snapshot) -> list[Action]:
    if run.base_wanted:
        return [ObserveBase()]
    if run.baseline is None:
        return [RunBaseline(run.source.commit)]
    if run.baseline.broken or any(check.command not in run.waived_checks for check in run.baseline.obstacles):
        return [askings.baseline(run)]
    return []


def _trust_setup(run: Snapshot) -> list[Action]:
    """Setup has the network, and at this point no person has read what the agent proposes."""
    if run.spec_draft.config_origin != "agent":
        return []
    unusual = [line for line in unusual_setup(run.config) if line not in run.trusted_setup]
    return [askings.setup(run, unusual)] if unusual else []


def _repair_config(run: Snapshot) -> list[Action]:
    """The agent could not try its proposed commands, so it hears of a failure before a person does."""
    note_id = f"baseline-{run.baselines}"
    if not run.baseline or note_id in run.heard or run.baselines > CONFIG_REPAIRS or run.base_wanted:
        return []
    faults = [
        check
        for check in run.baseline.faults
        if not check.comparable and check.command not in run.waived_checks
    ]
    if run.spec_draft.config_origin != "agent" or not faults:
        return []
    reports = [fenced(f"$ {check.command}\n{check.output}") for check in faults]
    advice = (
        "If your configuration is at fault, call emit_readiness with a corrected one. If the repository is, "
        "call it with the same one, and a person decides. Never drop a check to hide a failure."
    )
    text = "\n\n".join(["Your configuration failed on the base commit:", *reports, advice])
    return [Refine((Note(note_id, text),))]
