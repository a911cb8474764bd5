"""The first thing that a person reads of an asking: what is decided, the risks and the money."""

from darkfactory.core import dossier
from darkfactory.core.facts import Asked, Choice, Topic
from darkfactory.core.markup import bullets, inline, paragraphs, section
from darkfactory.core.snapshot import Snapshot

_DECIDING: dict[Topic, str] = {
    "questions": "what the request means where the code does not say. Nothing is built yet.",
    "setup": "whether some unusual setup commands may run.",
    "baseline": "how to go on, since the repository fails its own checks before any change.",
    "spec": "whether this is what should be built. Agents then build it, and a person decides on the merge.",
    "plan": "how to go on, since the spec could not be split into tasks.",
    "protected": "whether a change to protected files may be pushed.",
    "task": "how to go on with a task that the agent could not finish.",
    "uat": "how to go on, since the application fails an acceptance test.",
    "dispute": "who is right: the coder, or an acceptance test.",
    "failure": "whether to try again.",
    "merge": "whether the finished change is merged. The factory cannot undo that.",
    "landing": "whether to try the approved merge again.",
    "moving": "when to bring the change up to date once more.",
}
_INHERENT_RISKS: dict[Topic, str] = {
    "setup": "The commands can read the repository's code and reach the network.",
    "protected": "Such files can run with the project's secrets, or on each developer's machine.",
}
_WORRYING = (
    "Changes to tests",
    "Scenarios that a person changed",
    "Protected files that a person allowed",
    "Flaky checks",
)
_APPROVING: dict[Topic, str] = {"spec": "freezes the spec and starts the work", "merge": "merges the change"}
_MEANINGS: dict[Choice, str] = {
    "answer": "sends your answers",
    "revise": "sends it back with your comment",
    "retry": "tries again",
    "correct": "changes a scenario",
    "reclassify": "marks a scenario as existing behaviour",
    "waive": "accepts a failure",
    "amend": "reopens the spec",
    "reject": "ends the run and keeps its work",
}


def deciding(asking: Asked) -> str:
    return _DECIDING[asking.topic]


def meaning(asking: Asked, choice: Choice) -> str:
    return _APPROVING.get(asking.topic, "allows it") if choice == "approve" else _MEANINGS[choice]


def risks(run: Snapshot, asking: Asked) -> list[str]:
    if asking.topic == "spec":
        draft = run.spec_draft
        found = dossier.cautions(run)
        if draft.config_origin in ("agent", "convention"):
            found.append("The repository has no darkfactory.toml, so the commands that check it are a guess.")
        return found + [f"Approving also starts a run in {link.repository}." for link in draft.linked]
    if asking.topic == "merge":
        remarks = dossier.remarks(run)
        found = dossier.doubts(run)
        found += [f"{heading}: {line}" for heading in _WORRYING for line in remarks.get(heading, ())]
        found += [f"{key} passed, but also failed once." for key in run.acceptance.flaky]
        minor = len(remarks.get("Minor findings", ()))
        return found + [f"Minor review findings left open: {minor}."] * bool(minor)
    found = [_INHERENT_RISKS[asking.topic]] if asking.topic in _INHERENT_RISKS else []
    if asking.waivable:
        found.append("What you waive stays unfixed. The final approver sees it, with your reason.")
    return found + ["A retry spends more, and may fail in the same way."] * ("retry" in asking.choices)


def gist(run: Snapshot, asking: Asked) -> str:
    """Markdown that stands in front of a long asking. Empty for one that must be read whole."""
    if asking.topic == "spec":
        spec = run.spec
        return paragraphs(
            dossier.what_changed(run),
            section("Goal", inline(spec.sections.get("Goal", ""))),
            section("It is done when", bullets(f"{item.id}: {item.text}" for item in spec.criteria)),
        )
    if asking.topic == "merge":
        return paragraphs(
            f"To accept it, merge {run.final_request.url}" if run.final_request else "",
            dossier.asked_again(run),
            section("What was built", bullets(task.task.title for task, _ in run.integrated)),
            section(
                "Tested in the running application",
                bullets(_tested(run, each) for each in dossier.trails(run)),
            ),
            dossier.pipeline(run),
        )
    return ""


def _tested(run: Snapshot, trail: dossier.Trail) -> str:
    played = [run.acceptance.played.get(key) for key in trail.scenarios]
    verdict = "passed" if all(each and each.passed for each in played) else "DID NOT PASS"
    return f"{trail.name} {verdict if played else 'NOT TESTED'}: {trail.text}"


def spending(run: Snapshot, cost_usd: float, usual: tuple[float, int] | None = None) -> str:
    """`usual` is the median cost of earlier runs, and their number."""
    spent = f"${cost_usd:.2f} so far, of a ${run.cap_usd:.2f} cap"
    if usual is None or (run.asking and run.asking.topic in ("merge", "landing")):
        return spent
    usd, runs = usual
    basis = "the one earlier run" if runs == 1 else f"the median of {runs} earlier runs"
    return f"{spent}. Estimate for a whole run: ${usd:.2f}, from {basis}"
