"""The reviewers. Each reads one commit, and sees neither the coder's conversation nor the other reviewer."""

from darkfactory.actions.briefs import brief, task_text
from darkfactory.actions.context import Context
from darkfactory.actions.documenting import review_parts
from darkfactory.agents.diffs import diff_tools, pages_of
from darkfactory.agents.guides import guides
from darkfactory.agents.loop import Job
from darkfactory.agents.reading import CommitTree, reading_tools
from darkfactory.agents.tools import PAGE, Refused, Tool
from darkfactory.core.actions import Judge
from darkfactory.core.checks import Check
from darkfactory.core.dossier import weakenings
from darkfactory.core.facts import Reviewed
from darkfactory.core.markup import clip
from darkfactory.core.results import Review
from darkfactory.core.spec import BASELINE, OPEN_ITEMS
from darkfactory.ledger.conversations import read_conversation


def judge(context: Context, action: Judge) -> Reviewed:
    run, clone, task = context.run, context.clone, context.run.task(action.task)
    attempt, subject = task.attempts[-1], f"{task.key}/{action.head[:12]}"
    pages = pages_of(clone.diff(task.base, action.head))
    earlier = [each for each in task.attempts[:-1] if action.role in each.reviews]

    def opening() -> str:
        assert attempt.gate
        paths = clone.changed_paths(task.base, action.head)
        findings = since = ""
        if earlier:
            findings = "\n".join(map(str, earlier[-1].reviews[action.role].findings)) or "None."
            since = clip(clone.diff(earlier[-1].head, action.head), PAGE)
        return brief(
            spec=run.spec.markdown_without(OPEN_ITEMS, BASELINE, "UAT"),
            guides=guides(CommitTree(clone, run.source.commit), paths),
            task=task_text(task.task),
            **(review_parts(context, task, attempt.gate) if task.kind == "docs" else {}),
            checks="\n".join(map(_summary, attempt.gate.checks)),
            weakened_tests="\n".join(weakenings(attempt)),
            not_committed_because_the_checks_write_them="\n".join(attempt.left_out),
            files_that_had_merge_conflicts="\n".join(task.conflicts),
            diff=pages[0] or "The change is empty.",
            your_earlier_findings=findings,
            changed_since_your_review=since,
        )

    def submit(review: Review) -> Review:
        if not review.serious and len(pages) > 1:
            entries = read_conversation(context.lease.database, run.id, f"{action.role}/{subject}")
            shown = {entry["text"] for entry in entries if entry["kind"] == "result"}
            mask = context.masker.mask
            if unread := [str(n) for n, page in enumerate(pages[1:], 2) if mask(page) not in shown]:
                raise Refused(
                    f"Before you pass the change, read these pages with show_diff: {', '.join(unread)}."
                )
        return review

    final = Tool("submit_review", "Hands in your verdict.", Review, submit, final=True)
    tools = [*reading_tools(CommitTree(clone, action.head)), *diff_tools(pages), final]
    job = Job(action.role, opening, tools, variant="docs" if task.kind == "docs" else "")
    review = context.consult(job, Review, subject, task)
    return Reviewed(task=task.key, head=action.head, role=action.role, review=review)


def _summary(check: Check) -> str:
    counted = f" ({check.tests_run} tests)" if check.tests_run else ""
    return f"{check.command}: {check.verdict.replace('_', ' ')}{counted}"
