"""Showing a run in GitLab. Every write looks first, so a lost reply never leads to a duplicate."""

from darkfactory.actions.context import Context
from darkfactory.actions.home import Home
from darkfactory.adapters.gitlab.forge import GitLabForge
from darkfactory.adapters.gitlab.merge_requests import Route, misrouted
from darkfactory.adapters.gitlab.text import as_text
from darkfactory.adapters.gitlab.threads import Note, Thread, diff_position, marked
from darkfactory.agents.pictures import stored_picture
from darkfactory.core.actions import Post
from darkfactory.core.contract import digest
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Posted
from darkfactory.core.markup import bullets, inline, paragraphs, section
from darkfactory.core.postings import FINAL_IN_DOUBT, progress
from darkfactory.core.replies import how_to_reply
from darkfactory.core.results import Finding
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState
from darkfactory.core.sources import MergeRequest
from darkfactory.core.verdicts import merge_gate, objections

SCREENSHOTS = 12
FINDING = "finding"


def post(context: Context, action: Post) -> Posted:
    run, request = context.run, None
    if action.kind == "final":
        request = _final_request(context, action)
    elif action.kind == "verdicts":
        key, head = action.subject.split()
        task = run.task(key)
        _verdicts(context, task, next(each for each in reversed(task.attempts) if each.head == head))
    elif action.kind == "asking":
        _asking(context, action)
    else:
        post_progress(context.home, run, action.text)
    return Posted(key=action.key, digest=digest(vars(action)), final_request=request)


def threads_of(home: Home, run: Snapshot) -> list[tuple[GitLabForge, Thread]]:
    """Where people talk about a run: its issue, and its final merge request. Either may be deleted."""
    found = []
    if run.issue:
        forge = home.gitlab_forge(run.issue.repo)
        found.append((forge, forge.issue_thread(run.issue.iid)))
    if run.final_request:
        forge = home.gitlab_forge(run.source.repo)
        found.append((forge, forge.request_thread(run.final_request.iid)))
    return [(forge, thread) for forge, thread in found if thread.exists()]


def post_progress(home: Home, run: Snapshot, text: str) -> None:
    if run.issue and (thread := home.gitlab_forge(run.issue.repo).issue_thread(run.issue.iid)).exists():
        thread.post(f"{run.id}/progress", text)


def sign_off(home: Home, run: Snapshot) -> None:
    """After a run has ended, nothing of it stays open. The integration branch of an unmerged one stays."""
    if run.source.on_gitlab:
        forge = home.gitlab_forge(run.source.repo)
        if run.outcome != "merged" and run.integrated:
            forge.merge_requests.close_from(run.ref())
        for task in (task for task in run.tasks if task.attempts and task.state != "merged"):
            forge.merge_requests.close_from(run.ref(task))
            head = forge.head(run.ref(task))
            if head and not task.pushed_to and head in (attempt.head for attempt in task.attempts):
                forge.withdraw(run.ref(task), head)
    post_progress(home, run, progress(run, "hand_off"))


def open_task_request(context: Context, task: TaskState) -> MergeRequest:
    run = context.run
    text = paragraphs(
        f"One task of run {run.id}: {inline(run.spec.title)}. The factory reviews it and merges it into the "
        "run's integration branch. Nothing here needs a person.",
        task.task.goal,
    )
    route, title = Route(run.ref(task), run.ref()), as_text(task.task.title, "title")
    opened = context.gitlab.merge_requests.open(route, task.head, title, marked(f"{run.id}/task", text))
    return MergeRequest(iid=opened.iid, url=opened.web_url)


def _final_request(context: Context, action: Post) -> MergeRequest:
    run, forge = context.run, context.gitlab
    requests, route = forge.merge_requests, Route(run.ref(), run.source.branch)
    title = as_text(run.approved[-1].spec.title, "title")
    draft_title = f"Draft: {title}"
    own_words = f"Model cost so far: ${context.home.ledger.cost(run.id):.2f}."
    if run.issue and run.issue.repo == run.source.repo and not run.linked:
        own_words += f"\n\nCloses #{run.issue.iid}"
    description = marked(f"{run.id}/final", action.text, own_words)
    if run.final_request is None:
        request = requests.open(route, run.head, draft_title, description)
    elif action.subject:
        # GitLab makes it a draft again when it catches up with a `fixup!` commit, so that must come first.
        request = requests.at_head(run.final_request.iid, run.head, lambda: forge.head(run.ref()) != run.head)
    else:
        request = requests.get(run.final_request.iid)
    if run.posted.get(action.key):
        # The write may take effect and go unanswered, and the run may then come to want the old text again.
        context.record(FINAL_IN_DOUBT)
    if request.state == "opened" and (problem := misrouted(request, route)):
        requests.rewrite(request, title=draft_title)
        raise Failure("configuration", problem)
    requests.rewrite(request, title=title if action.subject else draft_title, description=description)
    return MergeRequest(iid=request.iid, url=request.web_url)


def _asking(context: Context, action: Post) -> None:
    run, asking = context.run, context.run.asking
    if asking is None or asking.id != action.subject:
        return
    key = f"{run.id}/asking/{asking.id}"
    for forge, thread in threads_of(context.home, run):
        if thread.find(key) is None:
            own_words = [how_to_reply(asking, forge.bot["username"])]
            if asking.topic in ("merge", "uat"):
                own_words.insert(0, _screenshots(context, forge))
            thread.post(key, action.text, paragraphs(*own_words))


def _screenshots(context: Context, forge: GitLabForge) -> str:
    played = sorted(context.run.acceptance.played.items(), key=lambda pair: pair[1].passed)
    names = [(key, each.screenshot) for key, each in played if each.screenshot][:SCREENSHOTS]
    shots = [(key, stored_picture(context.home.evidence, name)) for key, name in names]
    images = [f"`{key}`\n\n{forge.upload(f'{key}.png', png)}" for key, png in shots if png]
    return section("The last page of each scenario", *images)


def _verdicts(context: Context, task: TaskState, attempt: Attempt) -> None:
    run, forge = context.run, context.gitlab
    iid = run.requests[run.ref(task)].iid
    thread, prefix = forge.request_thread(iid), f"{run.id}/{FINDING}/{attempt.head[:12]}"
    if not thread.exists():
        return
    # The reviewers saw their earlier findings, and have repeated any that still stand.
    thread.resolve([note for note in open_findings(run, thread) if not (note.key or "").startswith(prefix)])
    serious = [(role, each) for role, review in attempt.reviews.items() for each in review.serious]
    references = forge.merge_requests.get(iid).diff_refs if serious else None
    for number, (role, finding) in enumerate(sorted(serious, key=str), 1):
        position = _position(context, task, attempt.head, finding, references)
        thread.post_inline(
            f"{prefix}/{number}", f"The {role.replace('_', ' ')}: {inline(str(finding))}", position
        )
    lines = [
        f"The {role.replace('_', ' ')} {'rejects' if review.serious else 'passes'} it."
        for role, review in sorted(attempt.reviews.items())
    ]
    minor = [str(f) for review in attempt.reviews.values() for f in review.minor]
    text = paragraphs(
        f"Verdicts on {attempt.head}:",
        bullets(lines),
        section("What stands against it", bullets(each.headline for each in objections(attempt))),
        section("Minor findings", bullets(sorted(minor))),
    )
    thread.post(f"{run.id}/verdicts/{attempt.head}", text)
    if attempt.pipeline and attempt.pipeline.id and merge_gate(attempt) == "approve":
        forge.pipelines.report(attempt.pipeline.id, attempt.head)


def open_findings(run: Snapshot, thread: Thread) -> list[Note]:
    return [
        note for note in thread.notes if note.open and (note.key or "").startswith(f"{run.id}/{FINDING}/")
    ]


def _position(
    context: Context, task: TaskState, head: str, finding: Finding, references: dict[str, str] | None
) -> dict[str, object] | None:
    if finding.line is None or not references or references["head_sha"] != head or "\0" in finding.path:
        return None
    if finding.path not in context.clone.files(head):
        return None
    position = diff_position(context.clone.diff(task.base, head, finding.path), finding.path, finding.line)
    return position and position | references
