"""The planner and the scenario writer."""

from darkfactory.actions.briefs import brief, preload, surroundings
from darkfactory.actions.context import Context
from darkfactory.agents.loop import Job
from darkfactory.agents.reading import CommitTree, reading_tools
from darkfactory.agents.tools import Tool, refuse_if
from darkfactory.core.actions import MakePlan, WriteScenarios
from darkfactory.core.config import Uat
from darkfactory.core.facts import Planned, ScenariosWritten
from darkfactory.core.markup import paragraphs
from darkfactory.core.results import Plan, Scenarios
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.spec import BASELINE, OPEN_ITEMS


def make_plan(context: Context, action: MakePlan) -> Planned:
    run = context.run
    tree = CommitTree(context.clone, run.head)
    met = _already_met(run)

    def opening() -> str:
        cited = [path for path in tree.files() if f"`{path}:" in run.spec.sections[BASELINE]]
        return brief(
            spec=run.spec.markdown_without(OPEN_ITEMS),
            already_merged=_merged_work(run, met),
            checks="\n".join([*run.config.build, *run.config.checks]),
            limit=f"At most {run.policy.tasks} tasks.",
            **surroundings(CommitTree(context.clone, run.source.commit), tree),
            cited_files=preload(tree, cited),
        )

    def submit(plan: Plan) -> Plan:
        refuse_if(plan.problems([item.id for item in run.spec.criteria], met, run.policy.tasks))
        return context.masker.masked(plan)

    tools = [*reading_tools(tree), Tool("submit_plan", "Hands in the plan.", Plan, submit, final=True)]
    job = Job("planner", opening, tools, action.notes)
    plan = context.consult(job, Plan, f"v{len(run.approved)}")
    return Planned(heard=tuple(note.id for note in action.notes), plan=plan)


def _merged_work(run: Snapshot, met: set[str]) -> str:
    merged = [task for task in run.tasks if task.state == "merged" and task.kind not in ("docs", "update")]
    if not merged:
        return ""
    built_to = run.approved[max(task.version for task in merged if task.kind == "planned") - 1].spec
    return paragraphs(
        "The spec was amended after these tasks were merged. The code that you read includes them:",
        "\n".join(f"- {task.task.title} (served {', '.join(task.task.criteria)})" for task in merged),
        f"How the spec has changed since:\n{run.spec.changes_since(built_to) or 'Not at all.'}",
        f"These criteria need no task: {', '.join(sorted(met))}." if met else "",
        "Plan what the code still lacks, and the removal of what the spec no longer asks for. "
        "If there is nothing of either, submit no tasks.",
    )


def _already_met(run: Snapshot) -> set[str]:
    """Criteria that read as they did when they were last worked on, and whose tasks were then all merged."""
    met: set[str] = set()
    for version, draft in enumerate(run.approved[:-1], 1):
        tasks = [task for task in run.tasks if task.version == version and task.kind == "planned"]
        touched = {name for task in tasks if task.state == "merged" for name in task.task.criteria}
        undone = {name for task in tasks if task.state != "merged" for name in task.task.criteria}
        met = (met - touched) | ((touched - undone) & run.spec.unchanged_since(draft.spec))
    return met


def write_scenarios(context: Context, action: WriteScenarios) -> ScenariosWritten:
    run = context.run
    criteria = [item.id for item in run.spec.criteria]

    def opening() -> str:
        uat = run.config.uat
        assert uat
        return brief(
            spec=run.spec.markdown_without(OPEN_ITEMS),
            application=_means(uat),
            accounts_that_exist=", ".join(uat.actors),
            scenarios_that_stand="\n\n".join(map(str, run.scenarios.values())),
            criteria_to_cover=", ".join(action.criteria),
        )

    def submit(written: Scenarios) -> Scenarios:
        refuse_if(written.problems(criteria, set(criteria) - set(action.criteria)))
        return context.masker.masked(written)

    tool = Tool("submit_scenarios", "Hands in the scenarios.", Scenarios, submit, final=True)
    job = Job("scenario_writer", opening, [tool])
    return ScenariosWritten(written=context.consult(job, Scenarios, f"v{len(run.approved)}"))


def _means(uat: Uat) -> str:
    if not uat.start:
        return "It has no pages: the tester runs its commands."
    return "" if uat.commands else "The tester has its pages and HTTP, and cannot run commands."
