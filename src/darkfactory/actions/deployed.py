"""The application in an environment that the project's own pipeline deploys."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from darkfactory.actions.application import Application, password_variables
from darkfactory.actions.context import Context
from darkfactory.actions.promotion import promote, pushed_over
from darkfactory.actions.resetting import reset
from darkfactory.actions.workspace import SHOWN_OUTPUT, Broken
from darkfactory.adapters.backoff import Backoff
from darkfactory.adapters.environments.ecs import EcsService
from darkfactory.adapters.environments.health import probe
from darkfactory.adapters.environments.rollout import Rollout
from darkfactory.adapters.environments.settings import (
    SHORTEST_COMMIT,
    AwsSettings,
    RemoteSettings,
    address_from,
)
from darkfactory.adapters.gitlab.deployments import Deployments, History
from darkfactory.adapters.gitlab.pace import stoppable
from darkfactory.core.actions import Replay
from darkfactory.core.checks import Check
from darkfactory.core.config import variable_name
from darkfactory.core.errors import Failure
from darkfactory.core.markup import clip
from darkfactory.ledger.tables import PromotionRow
from darkfactory.ledger.turns import Turn

KEEP_SECONDS = 20
"""Between two steps of one run. If runs swapped at every scenario, each would cost a deployment."""
DOWN_SECONDS = 300
"""Between tries at an environment that is down, since each starts two pipelines."""
_GLANCE_SECONDS = 1


class WentDown(Failure):
    """The application was healthy before a test and is not after it, in the same deployment."""

    def __init__(self, problem: str) -> None:
        super().__init__("transient", f"The environment went down during the test, which is void. {problem}")
        self.problem = problem


@contextmanager
def deployed(context: Context, settings: RemoteSettings) -> Iterator["Deployed"]:
    """Wait for the run's turn, and for its head to be live and healthy."""
    with stoppable(context.stop):
        place, keep_seconds = Deployed(context, settings), 0
        try:
            place.take_turn()
            place.bring_up()
            yield place
            keep_seconds = KEEP_SECONDS
        finally:
            place.turn.leave(keep_seconds=keep_seconds)


class Deployed:
    def __init__(self, context: Context, settings: RemoteSettings) -> None:
        run = context.run
        _check_means(context)
        self._context, self._settings, self._passwords = context, settings, _passwords(context, settings)
        self._branch = settings.filled(settings.branch, run.id)
        self._name = settings.filled(settings.gitlab_environment, run.id)
        self._url = self._pattern = settings.filled(settings.url, run.id)
        self._deployments = Deployments(context.gitlab, self._name, self._branch)
        self._ecs = EcsService(settings, run.id) if isinstance(settings, AwsSettings) else None
        self._live: list[Rollout] = []
        # By address, since several repositories may deploy parts of one application.
        self.turn = Turn(context.lease, f"{run.source.repo} {self._name}" if "*" in self._url else self._url)

    def take_turn(self) -> None:
        shown = None
        while ahead := self.turn.ask():
            if ahead != shown:
                self._context.show(f"Waiting for {ahead} to finish with {self._url}")
            shown = ahead
            self._context.stop.sleep(min(self._context.gitlab.access.poll_seconds, _GLANCE_SECONDS))

    def bring_up(self) -> None:
        """The change is to blame only if it fails both before and after the base commit comes up there."""
        if self._deploy(self._context.run.head) is not None:
            self.redeploy()

    def redeploy(self) -> None:
        """The base commit, to show that the environment works, and then the head."""
        run = self._context.run
        self._context.show(f"{run.head[:12]} is not up. Trying {run.source.branch}, to compare")
        if trouble := self._deploy(run.source.commit):
            problem = f"{self._url} is down with {run.source.branch} too, so the change is not to blame."
            raise Failure("transient", f"{problem}\n{trouble}", retry_after=DOWN_SECONDS)
        if trouble := self._deploy(run.head):
            command = f"deploy to {self._url}"
            raise Broken(Check(command=command, verdict="failed", output=trouble, exit_code=1))

    @contextmanager
    def fresh(self) -> Iterator[Application]:
        """Whatever was seen in the block is void unless it ends without a `Failure`."""
        self._require_unchanged()
        if self._settings.reset:
            self._reset()
        if problem := self._unhealthy(self._context.run.head):
            raise Failure("transient", f"The environment went down before the test. {problem}")
        yield Application(self._url, self._log, self._passwords, self._settings.origins)
        self._require_unchanged()
        if problem := self._unhealthy(self._context.run.head):
            raise WentDown(self._shown(f"{problem}\n{self._log()}".strip()))

    def _deploy(self, commit: str) -> str | None:
        """What went wrong, if a commit could have caused it."""
        context = self._context
        self._require_turn()
        if self._ecs:
            self._ecs.credentials()  # a wrong role shows now, and not after the pipeline
        promotion = promote(context, self._deployments, self._branch, commit, per_run=self._settings.per_run)
        rollout = self._await(promotion)
        if rollout.state == "failed":
            return self._shown(rollout.detail)
        self._live, self._url = self._serving(commit), self._address()
        if any(each.state != "live" for each in self._live):
            raise Failure("transient", f"{self._url} changed again as soon as {commit[:12]} was deployed.")
        problem = self._unhealthy(commit)
        return problem and self._shown(f"{problem}\n{self._log()}".strip())

    def _await(self, promotion: PromotionRow) -> Rollout:
        context, shown = self._context, ""
        poll = context.gitlab.access.poll_seconds
        backoff = Backoff(context.stop.sleep, poll / 6, poll)
        while (rollout := self._look(promotion)).state == "waiting":
            if (tip := context.gitlab.head(self._branch)) != promotion.sha:
                raise pushed_over(self._branch, tip)
            if (waited := backoff.waited) > self._settings.deploy_seconds:
                late = f"{promotion.sha[:12]} is not live after {waited / 60:.0f} minutes: {rollout.detail}."
                fix = f"Check how {self._branch} is deployed, and the environment's settings."
                raise Failure("configuration", f"{late} {fix}")
            if rollout.detail != shown:
                context.show(f"Waiting for {promotion.sha[:12]}: {self._shown(shown := rollout.detail)}")
            backoff.pause()
        return rollout

    def _look(self, promotion: PromotionRow) -> Rollout:
        rollout = Rollout("live", "")
        if self._name:
            rollout = self._deployments.look(promotion.sha, History.model_validate_json(promotion.history))
        if self._ecs and rollout.state == "live":
            return self._ecs.look(promotion.sha, promotion.at)
        return rollout

    def _serving(self, commit: str) -> list[Rollout]:
        gitlab = [self._deployments.current(commit)] if self._name else []
        return [*gitlab, self._ecs.look(commit, time.time())] if self._ecs else gitlab

    def _address(self) -> str:
        if "*" not in self._pattern:
            return self._pattern
        reported = self._deployments.address()
        if (url := address_from(self._pattern, reported)) is None:
            problem = f"GitLab's address for {self._name}, {reported!r}, does not fit {self._pattern}."
            raise Failure("configuration", f"{problem} Correct the job's environment:url, or the setting.")
        return url

    def _require_turn(self) -> None:
        if not self.turn.is_ours():
            raise Failure("transient", f"The run's turn at {self._url} lapsed, so its test is void.")

    def _require_unchanged(self) -> None:
        """Even a new deployment of the same commit restarts the application under the test."""
        self._require_turn()
        serving = self._serving(self._context.run.head)
        if changed := [each.detail for each in serving if each not in self._live]:
            raise Failure("transient", f"{self._url} changed during the test, which is void: {changed[0]}.")

    def _unhealthy(self, commit: str) -> str | None:
        run = self._context.run
        assert run.config.uat is not None
        health, version = self._url + run.config.uat.health, self._settings.version_path
        deadline = time.monotonic() + run.policy.startup_seconds
        while problem := probe(health) or (version and probe(self._url + version, commit[:SHORTEST_COMMIT])):
            if time.monotonic() > deadline:
                return f"{problem}, for {run.policy.startup_seconds:.0f} s."
            self._context.stop.sleep(min(_GLANCE_SECONDS, run.policy.startup_seconds / 10))
        return None

    def _reset(self) -> None:
        run, settings = self._context.run, self._settings
        variables = {"UAT_URL": self._url, "UAT_COMMIT": run.head, "UAT_RUN": run.id}
        # Names in DARKFACTORY_ variables arrive in lower case.
        secrets = {name.upper(): value.get_secret_value() for name, value in settings.reset_secrets.items()}
        secrets |= password_variables(self._passwords)
        if self._ecs and isinstance(settings, AwsSettings):
            variables |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), settings.region)
            secrets |= {name.upper(): value for name, value in self._ecs.credentials().items()}
        reset(self._context, settings.reset, variables, secrets)

    def _log(self) -> str:
        return self._shown(self._ecs.log()) if self._ecs else ""

    def _shown(self, text: str) -> str:
        return clip(self._context.masker.mask(text), SHOWN_OUTPUT)


def _check_means(context: Context) -> None:
    run, action = context.run, context.step.action
    if not run.source.on_gitlab:
        problem = f"{run.source.name} has a deployed environment, but is not a GitLab project."
        raise Failure("configuration", f"{problem} Take it out of that environment's repositories.")
    for key in action.scenarios if isinstance(action, Replay) else ():
        if any(step.do == "run" for step in run.scripts[key].script.steps):
            problem = f"The script for {key} has `run` steps, which a deployed environment cannot take."
            raise Failure("configuration", f"{problem} Test {run.source.name} in a local one.")


def _passwords(context: Context, settings: RemoteSettings) -> dict[str, str]:
    """Under the names that the repository gives its actors. Other accounts are not offered to the tester."""
    uat = context.run.config.uat
    actors = uat.actors if uat else ()
    held = {variable_name(name): word for name, word in settings.passwords.items()}
    if missing := [actor for actor in actors if variable_name(actor) not in held]:
        fix = "Create each account there, and add it to the environment's passwords."
        raise Failure("configuration", f"The environment has no password for {', '.join(missing)}. {fix}")
    return {actor: held[variable_name(actor)].get_secret_value() for actor in actors}
