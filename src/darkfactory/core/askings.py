"""What a person is asked, and what they are shown so that they can decide."""

from collections.abc import Sequence

from darkfactory.core import dossier
from darkfactory.core.acceptance import proves_nothing_new, uat_objections
from darkfactory.core.actions import Land, Record, Step
from darkfactory.core.facts import Asked, Choice, Failed, Topic
from darkfactory.core.markup import bullets, clip, fenced, inline, paragraphs, prose, section
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState
from darkfactory.core.verdicts import Objection, attempts_spent, needs_person, objections

_APPROVAL: tuple[Choice, ...] = ("approve", "revise", "reject")
_ON_SCENARIOS: tuple[Choice, ...] = ("retry", "correct", "reclassify", "waive", "amend", "reject")
_RULINGS = "Correcting a scenario has its script written anew. A waiver holds until the product changes."
_CONFIG_ORIGINS = {
    "option": "Given with the request.",
    "repository": "From darkfactory.toml.",
    "agent": "Proposed by the requirements agent: the repository has no darkfactory.toml.",
    "convention": "Guessed from the repository's files: it has no darkfactory.toml.",
}


def _ask(
    run: Snapshot,
    topic: Topic,
    subject: str,
    title: str,
    text: str,
    choices: tuple[Choice, ...],
    waivable: Sequence[str] = (),
) -> Record:
    scenarios = [key for key in waivable if key in run.scenarios]
    not_new = any(
        key in run.scripts and proves_nothing_new(run.scenarios[key], run.scripts[key]) for key in scenarios
    )
    offered = {
        "correct": bool(scenarios),
        "reclassify": not_new,
        "waive": bool(waivable),
        "amend": run.frozen,
    }
    asked = Asked(
        id=f"{run.id}-{run.askings + 1}-{topic}",
        topic=topic,
        subject=subject,
        title=title,
        text=text,
        choices=tuple(choice for choice in choices if offered.get(choice, True)),
        questions=run.questions if topic == "questions" else (),
        waivable=tuple(waivable),
    )
    return Record(asked)


def _listed(found: Sequence[Objection]) -> str:
    return paragraphs(*(f"**{inline(each.id)}**\n\n{_verbatim(clip(each.text, 4000))}" for each in found))


def _verbatim(text: str) -> str:
    """Several lines are likely to hold a program's output, whose layout matters."""
    return fenced(text) if "\n" in text.strip() else prose(text)


def questions(run: Snapshot) -> Record:
    text = "The repository does not settle these."
    return _ask(run, "questions", "", "Answer the questions", text, ("answer", "reject"))


def setup(run: Snapshot, commands: Sequence[str]) -> Record:
    text = paragraphs(
        "The requirements agent proposes these setup commands. They would run in the sandbox with the "
        "repository's code and with network access, and they are more than a plain package install.",
        fenced("\n".join(commands)),
    )
    return _ask(run, "setup", run.spec_draft.digest, "Allow the setup commands", text, _APPROVAL)


def baseline(run: Snapshot) -> Record:
    found = [
        Objection(f"check-{number}", f"$ {check.command}\n{check.output}")
        for number, check in enumerate(run.base_checks.obstacles, 1)
    ]
    waivable = [] if run.base_checks.broken else [each.id for each in found]
    text = paragraphs(
        f"These fail on {inline(run.source.branch)} ({run.source.commit[:12]}) before any change, "
        "so they could not show whether a change breaks something.",
        _listed(found),
        "Commit a fix to the base branch and retry"
        + (", or waive a check to go on without it." if waivable else "."),
    )
    choices: tuple[Choice, ...] = ("retry", "waive", "amend" if run.frozen else "revise", "reject")
    return _ask(run, "baseline", run.source.commit, "The base commit fails", text, choices, waivable)


def spec(run: Snapshot) -> Record:
    draft = run.spec_draft
    text = paragraphs(
        f"Version {len(run.approved) + 1} ({draft.digest[:12]}), for {inline(run.source.name)} "
        f"on {inline(run.source.branch)} at {run.source.commit[:12]}.",
        dossier.what_changed(run),
        section("Before you approve", bullets(dossier.cautions(run))),
        draft.spec.markdown,
        section("Where your document went", bullets(f"{part}: {to}" for part, to in draft.coverage.items())),
        section(
            "Approving also starts these linked runs, each with its own approval",
            bullets(f"{link.repository}: {link.request}" for link in draft.linked),
        ),
        section("How it is checked", _CONFIG_ORIGINS[draft.config_origin], fenced(draft.config.toml, "toml")),
    )
    return _ask(run, "spec", draft.digest, "Approve the spec", text, _APPROVAL)


def plan(run: Snapshot) -> Record:
    text = paragraphs("The planner cannot plan this spec:", prose(run.plan_blocked))
    return _ask(run, "plan", run.spec_draft.digest, "Planning is blocked", text, ("retry", "amend", "reject"))


def protected(run: Snapshot, task: TaskState, paths: Sequence[str]) -> Record:
    assert task.last and task.last.gate
    text = paragraphs(
        f"The task {inline(task.key)} changes protected files. Nothing is pushed until you allow it: "
        "a pushed CI file runs with the project's secrets, and a coding agent's hooks run on each "
        "developer's machine.",
        bullets(paths),
        fenced(task.last.gate.protected_diff, "diff"),
    )
    return _ask(run, "protected", task.head, "Allow changes to protected files", text, _APPROVAL)


def task(run: Snapshot, task: TaskState) -> Record:
    standing = objections(task.last) if task.last else []
    why, retry = "is blocked", "Retry gives it more attempts and passes on your guidance."
    if task.last and not task.blocked:
        if needs_person(task.last):
            why = "is held by something that the agent cannot mend"
            retry = "No attempt was spent. Retry runs the gate again; with guidance, it goes to the agent."
        else:
            why = f"was rejected {dossier.times(attempts_spent(task))}"
    text = paragraphs(
        f"**{inline(task.task.title)}**",
        section("The agent says", prose(task.blocked) if task.blocked else ""),
        section("What was tried", bullets(map(_tried, task.attempts))),
        section("What stands against it", _listed(standing)),
        f"{retry} To continue from a commit of your own, "
        "which is checked and reviewed like any other, retry with that commit. "
        f"`darkfactory export {run.id}` shows how to fetch the work so far.",
    )
    waivable = [each.id for each in standing if each.waivable]
    choices: tuple[Choice, ...] = ("retry", "waive", "amend", "reject")
    return _ask(run, "task", task.head, f"The task {task.key} {why}", text, choices, waivable)


def _tried(attempt: Attempt) -> str:
    against = "; ".join(clip(each.headline, 200) for each in objections(attempt)[:5])
    return f"{attempt.head[:12]}: {clip(attempt.work.summary, 600)} Objections: {against or 'none'}"


def uat(run: Snapshot, failures: Sequence[Objection]) -> Record:
    fixes = sum(task.kind == "fix" for task in run.tasks)
    advice = f"Fixes tried: {fixes}. Retry opens another, with your guidance."
    if all(each.for_person for each in failures):
        advice = (
            "This is not the coder's failure, and no fix was spent on it. Retry tests again; with guidance, "
            "it opens a task for the coder, such as adding test data to the seed."
        )
    text = paragraphs(f"{advice} {_RULINGS}", _listed(failures))
    return _ask(run, "uat", run.head, "Acceptance fails", text, _ON_SCENARIOS, [each.id for each in failures])


def dispute(run: Snapshot, task: TaskState) -> Record:
    text = paragraphs(
        section("The coder says", prose(task.blocked)),
        section("What failed", _listed([each for each in uat_objections(run) if each.id in task.disputes])),
        f"If the scenario is right, retry: the coder must then meet it. {_RULINGS}",
    )
    return _ask(run, "dispute", run.head, "The coder disputes a scenario", text, _ON_SCENARIOS, task.disputes)


def failure(run: Snapshot, step: Step, failed: Failed) -> Record:
    advice = {
        "budget": "Retry grants the same budget again.",
        "agent": "Retry continues the conversation, with your guidance.",
    }.get(failed.cause, "Put that right, then retry.")
    text = paragraphs(
        _verbatim(clip(failed.message, 8000)), f"{advice} No work is lost and no attempt is spent."
    )
    if isinstance(step.action, Land):
        doubt = f"It may already be on {run.source.branch}. Retry finds out; reject does not undo it."
        text = paragraphs(text, prose(doubt))
    title = f"Stopped while {step.action.describe()[0].lower()}{step.action.describe()[1:]}"
    return _ask(run, "failure", step.slot, title, text, ("retry", "amend", "reject"))


def merge(run: Snapshot) -> Record:
    title = f"Merge into {run.source.branch}"
    choices: tuple[Choice, ...] = ("approve", "revise", "amend", "reject")
    text = dossier.evidence(run)
    if run.final_request:
        text = paragraphs(f"To accept it, merge {run.final_request.url}", text)
        choices = choices if run.merge_token else choices[1:]
    return _ask(run, "merge", run.head, title, text, choices)


def moving(run: Snapshot) -> Record:
    text = (
        f"The change was ready {run.shifts} times, and each time a branch moved before it was merged. "
        "Retry when someone is at hand to merge it: it is then brought up to date and checked again."
    )
    return _ask(run, "moving", run.head, f"{run.source.branch} keeps moving", text, ("retry", "reject"))


def landing(run: Snapshot, obstacle: str) -> Record:
    text = paragraphs(
        prose(obstacle), "Nothing was changed. Once the way is clear, the approved change lands."
    )
    return _ask(run, "landing", run.head, "Something is in the way of the merge", text, ("retry", "reject"))
