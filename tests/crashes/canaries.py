"""Every kind of secret is planted, and all that runs in the sandbox looks around for them."""

import json
import subprocess
from base64 import b64encode

import psycopg

from darkfactory.adapters.gitlab.access import GitLabAccess
from tests.support import aws, postgres, registry
from tests.support.cast import Cast, call, submit
from tests.support.factory import Factory
from tests.support.gitlab import DEVELOPER, MAINTAINER
from tests.support.model_server import API_KEY
from tests.support.repos import contents
from tests.support.world import FILES

SEEDED = "Uat7-"
"""How a seeded actor's password starts. The application's sandbox has it, and nothing else may."""
PREFECT_LOGIN = "factory:canary-prefect"
_APART = ("password", "work/")
"""The Prefect password's own file, and the workspaces, which are searched while they exist."""
_CONFIG = """setup = ["sh look.sh"]
checks = ["sh look.sh"]
[uat]
seed = "sh look.sh"
actors = ["admin"]
"""
# Output is masked, which would hide a secret that had got in. So the script itself fails on one.
_LOOK = """look() {{
  env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'; git config --list
  cat {home}/password {home}/encryption.key ~/.aws/credentials ~/.netrc ~/.npmrc ~/.config/pip/pip.conf
}}
look >/tmp/seen 2>&1
sort -u /tmp/seen
! grep -qE 'cana[r]y-|dumm[y][-/%]|glpa[t]-' /tmp/seen
"""


class Canaries:
    def __init__(self, home, gitlab, logins):
        """`logins` is the operator's setting for private registries."""
        self._home, self._gitlab, self.cast = home, gitlab, Cast()
        users = {name: gitlab.user(name, bot=True) for name in ("token", "read_token", "merge_token")}
        for name, user in users.items():
            gitlab.group("acme").add_member(user, MAINTAINER if name == "merge_token" else DEVELOPER)
        self._tokens = {name: user.token for name, user in users.items()}
        access = self._tokens | {"url": gitlab.url, "requests_per_minute": 2000, "poll_seconds": 1}
        home.connect(GitLabAccess(**access))
        files = {"darkfactory.toml": _CONFIG, "look.sh": _LOOK.format(home=home.path)}
        self.project = gitlab.project("acme/greeter", FILES | files)
        (home.path / "password").write_text(PREFECT_LOGIN)
        review = {"kind": "pipeline", "repositories": ["acme/other"], "url": gitlab.url}
        review |= {"passwords": {"admin": "canary-actor"}, "reset_secrets": {"RESET": "canary-reset"}}
        self.variables = {name.upper(): value for name, value in aws.KEYS.items()} | {
            "AWS_SESSION_TOKEN": "canary-session",
            "PGPASSWORD": "canary-database",
            "UNRELATED": "canary-unrelated",
            "ANTHROPIC_API_KEY": API_KEY,
            "DARKFACTORY_GITLAB": json.dumps(access),
            "DARKFACTORY_SANDBOX__REGISTRIES": logins,
            "DARKFACTORY_ENVIRONMENTS": json.dumps({"review": review}),
        }
        look = call("run_command", command="sh look.sh; echo status $?; env >seen.txt")
        self.cast.will("coder", [look], submit({"names.py": "NAMES = []\n"}))
        run = {"do": "run", "command": "sh look.sh && echo clean, for {{password.admin}}"}
        steps = [run, {"do": "expect_text", "text": "clean, for"}]
        self.cast.will("tester", [call("browse", steps=steps)], [call("submit_script", steps=steps)])

    def search_workspaces(self, run_id):
        self.search(
            "workspaces", b"".join(contents(self._home.work(run_id)).values()), "HOME=/", seeded=False
        )

    def search_afterwards(self, model_requests):
        home = [each for path, each in contents(self._home.path).items() if not path.startswith(_APART)]
        repositories = [self.project.bare, *(self._home.path / "clones").glob("*.git")]
        self.search("model requests", json.dumps(model_requests), "status 0", "clean, for [masked]")
        self.search("every file in the home", b"".join(home), "Greet by name")
        self.search("commits", b"".join(map(_objects_of, repositories)), "HOME=/")
        self.search(
            "what GitLab was sent", str([each.body for each in self._gitlab.requests]), "Greet by name"
        )

    def search(self, place, content, *expected, seeded=True):
        """Unless what is `expected` is there, finding nothing would prove nothing."""
        text = content if isinstance(content, str) else content.decode(errors="replace")
        logins = [PREFECT_LOGIN, *(f"oauth2:{token}" for token in self._tokens.values())]
        secrets = [
            "canary-",
            API_KEY,
            aws.KEYS["aws_secret_access_key"],
            postgres.PASSWORD,
            *self._tokens.values(),
        ]
        secrets += [registry.PASSWORD.partition("@")[2], registry.TOKEN, registry.BASIC, *[SEEDED] * seeded]
        secrets += [b64encode(login.encode()).decode() for login in logins]
        assert [each for each in expected if each not in text] == [], place
        assert [secret for secret in secrets if secret in text] == [], place


def through_up(folder, gitlab, database, logins):
    """With the ledger in PostgreSQL, and the receipts and the shared storage in S3."""
    bucket = aws.new_bucket()
    with Factory(folder, database) as factory:
        canaries = Canaries(factory.home, gitlab, logins)
        factory.server.answer = canaries.cast
        stores = {f"DARKFACTORY_{name.upper()}": f"{bucket}/{name}" for name in ("storage", "receipts")}
        factory.env |= (
            aws.variables() | canaries.variables | stores | {"DARKFACTORY_RECEIPTS_MODE": "required"}
        )
        job = factory.up().job(repo=canaries.project.web_url).start().decide("spec")
        job.asking("merge")
        canaries.search_workspaces(job.id)
        job.finish()
        job.reaches("Merged")
        assert factory.ended(factory.trigger("reconcile"))["name"] == "Completed"
        canaries.search("the run's log", factory.log(job.flow_run_id), "passed the gate")
        canaries.search("artifacts", str(factory.api("/artifacts/filter", {})), "Greet by name", "Open runs")
        canaries.search("the report", factory.cli("report", job.id, "--output", "-").stdout, "Greet by name")
    canaries.search_afterwards(factory.server.requests)
    canaries.search("the output of up", factory.output, "Dark Factory is up")
    canaries.search("the ledger", _rows_of(database), "HOME=/")
    canaries.search("receipts and results", _stored_in(bucket), '"previous"', "Gated")


def _objects_of(git_dir):
    command = ["git", "--git-dir", git_dir, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def _rows_of(url):
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return str([connection.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables])


def _stored_in(location):
    bucket, s3 = location.removeprefix("s3://"), aws.client("s3")
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    return b"".join(s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys)
