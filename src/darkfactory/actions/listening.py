"""What happens to a run in GitLab while nobody drives it: comments, a merge, a close, a push."""

from contextlib import suppress

from gitlab.v4.objects import ProjectMergeRequest

from darkfactory.actions.checkpoints import catch_up
from darkfactory.actions.comments import read_comments
from darkfactory.actions.home import Home
from darkfactory.actions.people import direct
from darkfactory.actions.posting import threads_of
from darkfactory.adapters.gitlab.client import unless_deleted
from darkfactory.adapters.gitlab.forge import GitLabForge
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Asked, Directed, Fact, Landing, Shifted
from darkfactory.core.postings import FINAL_IN_DOUBT, is_ready
from darkfactory.core.reducer import is_landing
from darkfactory.core.snapshot import Snapshot

_SOMEONE = "Someone in GitLab"


def listen(home: Home, run: Snapshot) -> None:
    if run.final_request and not is_landing(run):
        catch_up(home, run)
        _observe_final_request(home, run, run.final_request.iid)
    for forge, thread in [] if home.ledger.snapshot(run.id).outcome else threads_of(home, run):
        read_comments(home, run.id, forge, thread)


def _observe_final_request(home: Home, run: Snapshot, iid: int) -> None:
    forge, base = home.gitlab_forge(run.source.repo), run.source.branch
    # Git goes first: a merge between the two looks would otherwise pass for a base that has moved.
    shifted = bool(run.asking) and is_ready(run) and _has_shifted(forge, run)
    request = unless_deleted(lambda: forge.merge_requests.get(iid))
    if request is None:
        _close(home, run, _SOMEONE, "was deleted")
    elif request.state == "merged" and request.target_branch == base:
        _record(home, run, _landing(forge, run, request))
    elif request.state == "merged":
        _close(home, run, _ended_by(request), f"was merged into {request.target_branch}, not {base}")
    elif request.state == "closed":
        gone = "" if forge.head(run.ref()) else f", and its branch deleted. Its last head was {request.sha}"
        _close(home, run, _ended_by(request), f"was closed{gone}")
    elif request.state == "opened" and shifted:
        _record(home, run, Shifted())
    elif request.state == "opened" and run.posted.get("final") and _misleads(run, request):
        _record(home, run, FINAL_IN_DOUBT)


def merged_in_gitlab(home: Home, run: Snapshot, iid: int) -> Landing | None:
    forge = home.gitlab_forge(run.source.repo)
    request = unless_deleted(lambda: forge.merge_requests.get(iid))
    merged = request and request.state == "merged" and request.target_branch == run.source.branch
    return _landing(forge, run, request) if request and merged else None


def _close(home: Home, run: Snapshot, by: str, what: str) -> None:
    assert run.final_request
    with suppress(InputError):
        direct(home, run.id, Directed(verb="close", by=by, text=f"{run.final_request.url} {what}."))


def _has_shifted(forge: GitLabForge, run: Snapshot) -> bool:
    pushed, base = forge.head(run.ref()), forge.head(run.source.branch)
    if base and base != run.source.commit and forge.clone.contains(base, pushed or run.head):
        return False  # it was merged with git, and GitLab is about to say so
    return (pushed, base) != (run.head, run.source.commit)


def _misleads(run: Snapshot, request: ProjectMergeRequest) -> bool:
    """A person may hold a ready request back as a draft, but not offer one that lacks its evidence."""
    return request.target_branch != run.source.branch or not (request.draft or is_ready(run))


def _landing(forge: GitLabForge, run: Snapshot, request: ProjectMergeRequest) -> Landing:
    commit = forge.landing_of(request, run.source.branch, run.source.commit).commit
    askings = [event.fact for event in run.events if isinstance(event.fact, Asked)]
    tested = [forge.clone.tree_id(asking.subject) for asking in askings if asking.topic == "merge"]
    verified = forge.clone.tree_id(commit) in tested[-1:]
    return Landing(outcome="landed", detail=commit, verified=verified, by=_ended_by(request))


def _ended_by(request: ProjectMergeRequest) -> str:
    fields = ("merge_user", "merged_by") if request.state == "merged" else ("closed_by",)
    users = filter(None, map(request.attributes.get, fields))
    return next((user["username"] for user in users), _SOMEONE)


def _record(home: Home, seen: Snapshot, fact: Fact) -> None:
    """Only if the run still stands as it was seen. Otherwise the next look decides."""

    def unchanged(run: Snapshot) -> None:
        if run.outcome or (run.head, run.asking) != (seen.head, seen.asking) or is_landing(run):
            raise InputError

    with suppress(InputError):
        home.ledger.append(seen.id, fact, check=unchanged)
