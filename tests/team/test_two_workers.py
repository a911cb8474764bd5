"""The quick version of `make two-workers`, with a person's commands from a third machine."""

from tests.support.team import Team, listening
from tests.team.trial import Trial


def test_a_second_worker_finishes_what_a_killed_one_began(tmp_path):
    with Team(tmp_path, tmp_path / "storage") as team:
        team.start_prefect().until(lambda: listening(team.port))
        assert team.address in team.said("deploy")
        schedules = {each["name"]: each["schedules"] for each in team.api("/deployments/filter", {})}
        assert schedules["sweep"][0]["schedule"]["interval"] == 60 and schedules["reconcile"][0]["active"]
        assert "belongs to the team" in team.cli("up", "--port", "0").stderr

        long_ago = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2020-01-01T00:00:00Z"}}
        missed = team.api(
            f"/deployments/{team.deployment('sweep')['id']}/create_flow_run", {"state": long_ago}
        )

        trial, first = Trial(team), team.worker("first")
        job = trial.job()
        trial.arm(first)
        job.start()
        with trial.caught():
            first.kill()
        assert team.request("GET", f"/flow_runs/{missed['id']}").status_code == 404
        team.postgres.restart(crash=True)
        team.worker("second")

        assert trial.finish()["calls_cut_off"] == 1
        assert (
            team.said("status", job.id, "--json")["url"] == f"{team.address}/runs/flow-run/{job.flow_run_id}"
        )
        assert (tmp_path / "storage/results").is_dir() and not (tmp_path / "second/results").exists()
        assert "workers cannot reach" in team.cli("run", "Greet", "--repo", job.bare).stderr
