"""GitLab through a real `up`: set up by blocks alone, and decided by comments alone."""

import json
import os
import shutil
from base64 import b64encode

import pytest

from tests.support.cast import QUESTION, call
from tests.support.gitlab import DEVELOPER, MAINTAINER, GitLab
from tests.support.hosted import CI
from tests.support.repos import write
from tests.support.waiting import eventually, started_with
from tests.support.world import FILES

pytestmark = pytest.mark.timeout(900)
WORD = "only-a-block-knows-this"


@pytest.fixture(scope="module")
def unstarted(unstarted):
    """Its git notes down its arguments."""
    folder = unstarted.folder
    write(folder, {"bin/git": f'#!/bin/sh\necho "$@" >>{folder}/git.txt\nexec {shutil.which("git")} "$@"\n'})
    (folder / "bin/git").chmod(0o755)
    unstarted.env |= {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
    return unstarted


@pytest.fixture
def gitlab(factory, tmp_path):
    with GitLab(tmp_path) as server:
        bot, merger = server.user("factory", bot=True), server.user("merger", bot=True)
        for user, level in ((bot, DEVELOPER), (merger, MAINTAINER), (server.user("lead"), MAINTAINER)):
            server.group("acme").add_member(user, level)
        tokens = {"token": bot.token, "merge_token": merger.token}
        with (
            factory.block("gitlab", url=server.url, poll_seconds=1, requests_per_minute=2000, **tokens),
            factory.block("policy", gitlab={"watch": ["acme"], "approvers": {"acme": ["lead"]}}),
            factory.block(
                "pipeline-environment", repositories=["other"], url=server.url, passwords={"a": WORD}
            ),
        ):
            yield server
            factory.cancel_open_runs()


def reply(job, issue, topic, words):
    asking = job.asking(topic)
    job.until(lambda: any(asking.id in note.body for note in issue.comments))
    issue.comment(issue.gitlab.user("lead"), f"@factory {words}")
    job.until(lambda: job.run.asking != asking)


def everything_kept_or_shown(factory, jobs):
    files = [path.read_bytes() for path in factory.folder.rglob("*") if path.is_file()]
    served = [factory.api(f"/{kind}/filter", {}) for kind in ("artifacts", "flow_runs", "task_runs")]
    logs = [factory.log(each["id"]) for job in jobs for each in job.flow_runs()]
    assert all(served) and any(logs) and any(factory.home.results.iterdir())
    return b"".join(files) + json.dumps([served, logs, factory.server.completed]).encode()


def test_a_labelled_issue_is_merged_by_comments_and_the_tokens_show_nowhere(factory, gitlab):
    project, lead = gitlab.project("acme/shop/greeter", FILES | CI), gitlab.user("lead")
    labelled, by_hand = jobs = [factory.job(repo=project.web_url) for _ in range(2)]
    labelled.cast.will("requirements", [call("emit_questions", questions=[QUESTION])], labelled.ready())
    issue = project.open_issue(lead, labelled.request, f"It feels cold. Sign in with {WORD}", ["darkfactory"])

    eventually(lambda: any(each["active"] for each in factory.deployment("intake")["schedules"]))
    assert factory.ended(factory.trigger("intake"))["type"] == "COMPLETED"
    [row] = factory.home.ledger.rows()
    labelled.id = row.id
    reply(labelled, issue, "questions", f"answer 1: Hi, {WORD}")
    reply(labelled, issue, "spec", "approve")
    reply(labelled, issue, "merge", "approve")

    assert labelled.outcome() == "merged" and labelled.run.landing.verified
    assert [(each.state, each.merged_by.username) for each in project.merge_requests] == [
        ("merged", "factory"),
        ("merged", "merger"),
    ]
    assert issue.state == "closed" and list(project.branches()) == ["main"]
    labelled.reaches("Merged")

    other = project.open_issue(lead, by_hand.request, "")
    started = factory.cli("run", other.web_url, "--detach")
    assert started.returncode == 0, started.stderr
    by_hand.id = started.stdout.strip()
    assert by_hand.run.source.on_gitlab and by_hand.run.issue.iid == other.iid
    by_hand.until(lambda: any(by_hand.id in note.body for note in other.comments))
    by_hand.asking("spec")
    assert factory.cli("revise", by_hand.id, f"Try {WORD}").returncode == 0
    stored = repr([job.run.events for job in jobs])
    assert WORD not in stored and all(f"{words} [masked]" in stored for words in ("with", "Hi,", "Try"))
    assert factory.station.running().gitlab_url == gitlab.url

    seen = everything_kept_or_shown(factory, jobs) + (started.stdout + started.stderr).encode()
    assert f"-- {project.http_url}".encode() in seen
    for token in (gitlab.user(name).token for name in ("factory", "merger")):
        assert token.encode() not in seen and b64encode(f"oauth2:{token}".encode()) not in seen
        assert started_with(token, factory.processes()) == []
