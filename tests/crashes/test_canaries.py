"""Every kind of secret is planted in a real `up`, and all that runs in the sandbox looks around for them."""

import json
import subprocess
from base64 import b64encode

import psycopg
import pytest

from darkfactory.adapters.gitlab.access import GitLabAccess
from tests.support import aws, postgres, registry
from tests.support.cast import Cast, call, submit, text_in
from tests.support.factory import Factory
from tests.support.gitlab import DEVELOPER, MAINTAINER, GitLab
from tests.support.model_server import API_KEY
from tests.support.repos import contents
from tests.support.world import FILES

pytestmark = pytest.mark.timeout(900)
SEEDED = "Uat7-"
"""How a seeded actor's password starts. The application under test has it, and nothing else may."""
CONFIG = """setup = ["sh look.sh"]
checks = ["sh look.sh"]
[uat]
seed = "sh look.sh"
actors = ["admin"]
"""
# Output is masked, which would hide a secret that had got in. So the script itself fails on one.
LOOK = """look() {{
  env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'; git config --list
  cat {home}/password {home}/encryption.key ~/.aws/credentials ~/.netrc ~/.npmrc ~/.config/pip/pip.conf
}}
look >/tmp/seen 2>&1
grep -v -e ^PATH= /tmp/seen | sort -u
! grep -qE 'cana[r]y-|dumm[y][-/]|glpa[t]-' /tmp/seen
"""


@pytest.fixture
def gitlab(tmp_path):
    with GitLab(tmp_path) as server:
        yield server


@pytest.fixture
def database():
    with postgres.Postgres() as server:
        yield server.url()


def objects_of(git_dir):
    command = ["git", "--git-dir", git_dir, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def rows_of(url):
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return str([connection.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables])


def stored_in(location):
    bucket, s3 = location.removeprefix("s3://"), aws.client("s3")
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    return b"".join(s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys)


def test_no_planted_secret_gets_anywhere(tmp_path_factory, gitlab, database):
    folder, bucket, cast = tmp_path_factory.mktemp("planted"), aws.new_bucket(), Cast()
    users = {name: gitlab.user(name, bot=True) for name in ("token", "read_token", "merge_token")}
    for name, user in users.items():
        gitlab.group("acme").add_member(user, MAINTAINER if name == "merge_token" else DEVELOPER)
    files = {"darkfactory.toml": CONFIG, "look.sh": LOOK.format(home=folder / "home")}
    project = gitlab.project("acme/greeter", FILES | files)
    access = {name: user.token for name, user in users.items()}
    review = {"kind": "pipeline", "repositories": ["acme/other"], "url": gitlab.url}
    review |= {"passwords": {"admin": "canary-actor"}, "reset_secrets": {"RESET": "canary-reset"}}
    look = call("run_command", command="sh look.sh; echo status $?; env | sort >seen.txt")
    cast.will("coder", [look], submit({"names.py": "NAMES = []\n"}))
    steps = [
        {"do": "run", "command": "sh look.sh; echo {{password.admin}}"},
        {"do": "expect_text", "text": "HOME="},
    ]
    cast.will("tester", [call("browse", steps=steps[:1])], [call("submit_script", steps=steps)])

    with registry.registry_server() as packages, Factory(folder, database) as factory:
        factory.server.answer = cast
        (factory.home.path / "password").write_text("factory:canary-prefect")
        factory.env |= aws.variables() | {
            "AWS_SESSION_TOKEN": "canary-session",
            "UNRELATED": "canary-unrelated",
            "DARKFACTORY_GITLAB": json.dumps(access | {"url": gitlab.url, "requests_per_minute": 2000}),
            "DARKFACTORY_GITLAB__POLL_SECONDS": "1",
            "DARKFACTORY_SANDBOX__REGISTRIES": packages.logins,
            "DARKFACTORY_ENVIRONMENTS": json.dumps({"review": review}),
            "DARKFACTORY_STORAGE": f"{bucket}/storage",
            "DARKFACTORY_RECEIPTS": f"{bucket}/receipts",
            "DARKFACTORY_RECEIPTS_MODE": "required",
        }
        factory.home.connect(GitLabAccess(url=gitlab.url, **access))
        job = factory.up().job(repo=project.web_url).start().decide("spec")
        job.asking("merge")
        workspaces = b"".join(contents(factory.home.work(job.id)).values())
        job.finish()
        job.reaches("Merged")
        assert factory.ended(factory.trigger("reconcile"))["name"] == "Completed"
        assert factory.cli("report", job.id, "--output", folder / "report.html").returncode == 0
        log, artifacts = factory.log(job.flow_run_id), str(factory.api("/artifacts/filter", {}))

    home = {path: each for path, each in contents(factory.home.path).items() if path != "password"}
    commits = b"".join(map(objects_of, [project.bare, *(factory.home.path / "clones").glob("*.git")]))
    # Each place comes with something that must be there, or the search would prove nothing.
    places = {
        "model requests": (json.dumps(factory.server.requests), "status 0"),
        "workspaces": (workspaces, "HOME=/"),
        "the run's log": (log, "passed the gate"),
        "the output of up": (factory.output, "Dark Factory is up"),
        "artifacts": (artifacts, "Greet by name"),
        "the home, with results and Prefect's database": (b"".join(home.values()), "Gated"),
        "the ledger": (rows_of(database), "HOME=/"),
        "receipts and shared storage": (stored_in(bucket), '"previous"'),
        "commits": (commits, "HOME=/"),
        "what was posted to GitLab": (str([each.body for each in gitlab.requests]), "Greet by name"),
        "the report": ((folder / "report.html").read_text(), "Greet by name"),
    }
    secrets = [API_KEY, "canary-", aws.KEYS["aws_secret_access_key"], postgres.PASSWORD, *access.values()]
    secrets += [registry.PASSWORD, registry.TOKEN, registry.BASIC, "word-1234"]
    logins = ["factory:canary-prefect", *(f"oauth2:{token}" for token in access.values())]
    secrets += [b64encode(login.encode()).decode() for login in logins]
    for place, (content, expected) in places.items():
        text = content if isinstance(content, str) else content.decode(errors="replace")
        assert expected in text, place
        sought = secrets if place == "workspaces" else [*secrets, SEEDED]
        assert [secret for secret in sought if secret in text] == [], place
    assert "UAT_PASSWORD_ADMIN" in text_in(cast.requests["tester"]) or "[masked]" in text_in(
        cast.requests["tester"]
    )
