"""GitLab's own command line accepts the test server."""

import json
import os
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(shutil.which("glab") is None, reason="glab is not on PATH")


def test_glab_lists_views_and_merges(shop, tmp_path):
    shop.use_ci()
    request = shop.propose(title="Add the basket", description="With totals")
    request.comment(shop.maria, "Looks right")
    host = shop.server.url.removeprefix("http://")
    home = tmp_path / "glab"
    home.mkdir()
    settings = {
        "host": host,
        "check_update": False,
        "telemetry": False,
        "hosts": {host: {"api_protocol": "http"}},
    }
    (home / "config.yml").write_text(json.dumps(settings))
    (home / "config.yml").chmod(0o600)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "GLAB_CONFIG_DIR": str(home),
        "GITLAB_HOST": shop.server.url,
        "GITLAB_TOKEN": shop.bot.token,
        "GLAB_CHECK_UPDATE": "false",
        "GLAB_SEND_TELEMETRY": "false",
        "NO_COLOR": "1",
    }

    def glab(*words):
        command = ["glab", "mr", *words, "--repo", shop.project.web_url]
        done = subprocess.run(
            command,
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Add the basket" in glab("list")
    view = glab("view", "1", "--comments")
    assert "With totals" in view
    assert "Looks right" in view
    glab("merge", "1", "--yes", "--auto-merge=false", "--sha", request.sha)
    assert request.state == "merged"
    assert shop.project.read("work", "task.txt") == "new\n"
