"""Starting one run for each issue that a member has labelled."""

from collections.abc import Iterator

from darkfactory.actions.home import Home
from darkfactory.actions.intake import Submission, new_run_id, prepare
from darkfactory.adapters.gitlab.discovery import LabelledIssue, labelled_issues, labeller
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.policy import GitLabPolicy
from darkfactory.core.sources import GITLAB, Issue


def pick_up_issues(home: Home, policy: GitLabPolicy) -> Iterator[str]:
    """Yields what it did. Trouble with one project or issue does not hold up the others."""
    for path in policy.watch:
        try:
            issues = list(labelled_issues(home.gitlab_reader(), path.strip("/"), policy.label))
        except Failure as failure:
            yield f"{path}: {failure}"
            continue
        for issue in issues:
            try:
                outcome = _pick_up(home, issue, policy.label)
            except Exception as error:
                outcome = str(error)
            yield from [f"{issue.project}#{issue.iid}: {outcome}"] if outcome else []


def _pick_up(home: Home, issue: LabelledIssue, label: str) -> str | None:
    # The id follows from the issue, so no later look and no second scheduler can start it again.
    run_id = new_run_id(f"{home.gitlab.url} {issue.project_id} {issue.iid}")
    project = f"{home.gitlab.url}/{issue.project}"
    if home.ledger.exists(run_id) or _has_open_run(home, Issue(repo=GITLAB + project, iid=issue.iid)):
        return None
    forge, url = home.gitlab_forge(GITLAB + project), f"{project}/-/issues/{issue.iid}"
    thread = forge.issue_thread(issue.iid)
    if any((note.key or "").endswith("/progress") for note in thread.notes):
        return None  # a run that was started by hand has been and gone
    if (user := labeller(home.gitlab_reader(), issue, label)) is None or not forge.members.may_direct(*user):
        return "left alone: it was not labelled by a member with at least Developer access."
    try:
        home.ledger.create(run_id, prepare(home, Submission(url, [])))
    except InputError as error:
        thread.post(f"{run_id}/refused", f"No run could start. {error}")
        return f"no run could start. {error}"
    return f"started run {run_id}."


def _has_open_run(home: Home, issue: Issue) -> bool:
    """One that is still queued has posted nothing yet."""
    return any(home.ledger.snapshot(row.id).issue == issue for row in home.ledger.untidied())
