"""`make team-server`: the manual's own listings, tried on loopback with Prefect's own worker."""

import base64
import os
import re
import shutil
from pathlib import Path

import pytest
import requests

from tests.support.gitlab.tls import certify
from tests.support.postgres import _free_port
from tests.support.repos import git, make_repo
from tests.support.team import PREFECT, SIGN_IN, Team, listening
from tests.team.trial import Trial

MANUAL = Path(__file__).parents[2] / "docs/scaling.md"


def listings(values):
    text = MANUAL.read_text().partition("## A team server behind TLS")[2]
    for example, value in values.items():
        assert example in text
        text = text.replace(example, str(value))
    return re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)


def exported(listing):
    return dict(re.findall(r"^export (\w+)=(\S+)", listing, re.MULTILINE))


def start_nginx(team, site):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install nginx."
    scratch = [f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    own = "daemon off; master_process off; pid nginx.pid; events {}"
    (team.folder / "nginx.conf").write_text(
        f"{own} http {{ access_log access.log; {' '.join(scratch)}\n{site}}}"
    )
    return team.launch("nginx", [program, "-p", team.folder, "-c", "nginx.conf", "-e", "stderr"], os.environ)


@pytest.mark.timeout(3600)
def test_a_whole_run_goes_through_the_recipe(tmp_path):
    with Team(tmp_path, tmp_path / "storage") as team:
        port, (team.authority, _) = _free_port(), certify(tmp_path)
        team.address = f"https://127.0.0.1:{port}"
        server, site, client = listings(
            {
                "https://prefect.example.com": team.address,
                "listen 443": f"listen 127.0.0.1:{port}",
                "127.0.0.1:4200": f"127.0.0.1:{team.port}",
                "team:PASSWORD": SIGN_IN,
                "=KEY": f"={base64.urlsafe_b64encode(os.urandom(32)).decode()}",
                "/etc/ssl/prefect/chain.pem": tmp_path / "server.pem",
                "/etc/ssl/prefect/key.pem": tmp_path / "server.pem",
                "/etc/ssl/prefect/authority.pem": team.authority,
            }
        )
        settings = exported(server) | {"PREFECT_SERVER_UI_ENABLED": "true"}
        del settings["PREFECT_SERVER_DATABASE_CONNECTION_URL"]
        prefect = team.start_prefect(**settings)
        start_nginx(team, site).until(lambda: listening(port))
        prefect.until(lambda: listening(team.port))

        with requests.Session() as stranger:
            stranger.trust_env, stranger.verify = False, str(team.authority)
            assert stranger.get(f"{team.address}/api/admin/version").status_code == 401
            assert stranger.get(f"{team.address}/ui-settings").json()["api_url"] == f"{team.address}/api"
        team.env["PREFECT_API_URL"] = f"{team.address}/api"
        assert "PREFECT_API_SSL_CERT_FILE" in team.cli("deploy").stderr
        team.env |= exported(client) | {"PREFECT_API_AUTH_STRING": "team:mistyped"}
        assert "PREFECT_API_AUTH_STRING" in team.cli("deploy").stderr
        team.env |= exported(client)
        team.said("deploy")
        team.said("deploy")
        team.worker("stock", [*PREFECT, "worker", "start", "--pool", "darkfactory"])

        trial = Trial(team)
        job = trial.job()
        (tmp_path / "spec.md").write_text(job.spec)
        job.id = team.said("run", "--spec", "spec.md", "--repo", job.repo, "--json")["id"]
        job.suspended("spec")
        team.said("approve", job.id, "--yes")
        job.until(lambda: not job.run.asking)
        job.suspended("merge")
        mine = make_repo(tmp_path / "mine", {"README.md": ""})
        exporting = team.said("export", job.id, "--json")
        git(mine, *exporting["command"].split()[1:])
        assert git(mine, "show", f"{exporting['branch']}:feature.py") == "STATE = 'done'"
        job.submit("merge", decision="approve")

        assert trial.finish()["merged"] == 1
        assert (
            "merged" in team.said("watch", job.id)
            and "STATE" in Path(team.said("report", job.id).strip()).read_text()
        )
        team.said("reconcile")
        link = team.said("status", job.id, "--json")["url"]
        with requests.Session() as browser:
            browser.trust_env, browser.verify = False, str(team.authority)
            assert browser.get(link, headers={"Accept": "text/html"}).ok
        # Only a websocket carries these.
        assert "Running the checks on t1" in [each["name"] for each in job.task_runs()]
        assert '/api/events/in HTTP/1.1" 101' in (tmp_path / "access.log").read_text()
