"""Which commit an ECS service runs, seen through a role in the acceptance account."""

import time
from contextlib import AbstractContextManager
from typing import Any

from darkfactory.adapters.aws import open_client, translated
from darkfactory.adapters.environments.rollout import Rollout
from darkfactory.adapters.environments.settings import AwsSettings
from darkfactory.core.errors import Failure

FAILED_TASKS = 3
"""Without a circuit breaker, ECS would start failing tasks for ever."""
_RENEW_SECONDS = 1800
_EVENTS, _LOG_LINES = 5, 60


class EcsService:
    def __init__(self, settings: AwsSettings, run_id: str) -> None:
        self._settings, self._run_id = settings, run_id
        self._name = settings.filled(settings.service, run_id)
        self._keys: dict[str, str] = {}
        self._expires = 0.0
        self._clients: dict[str, Any] = {}
        self._definitions: dict[str, list[dict[str, Any]]] = {}

    def credentials(self) -> dict[str, str]:
        """The role's, by the names that boto3 gives them."""
        if time.time() > self._expires - _RENEW_SECONDS:
            self._assume()
        return self._keys

    def look(self, commit: str, since: float) -> Rollout:
        """Failures from before `since` were those of an earlier try."""
        service = self._describe()
        if service is None:
            where = f"the cluster {self._settings.cluster} in {self._settings.region}"
            return Rollout("waiting", f"{where} has no service {self._name}")
        ours = [each for each in service["deployments"] if self._runs(each, commit)]
        primary = next((each for each in ours if each["status"] == "PRIMARY"), None)
        if primary and len(service["deployments"]) == 1 and _is_steady(primary):
            return Rollout("live", f"ECS deployment {primary['id']}")
        newest_first = sorted(service.get("events", ()), key=lambda event: event["createdAt"], reverse=True)
        events = [each["message"] for each in newest_first if each["createdAt"].timestamp() >= since]
        failing = [each for each in ours if each["createdAt"].timestamp() >= since and _is_failing(each)]
        # A rollback that has ended leaves no deployment behind, only its events.
        if failing or (not primary and any("rolling back" in event for event in events)):
            problem = f"The ECS service {self._name} could not start {commit[:12]}, or rolled it back."
            reasons = [each.get("rolloutStateReason", "") for each in failing]
            return Rollout("failed", "\n".join([problem, *reasons, *events[:_EVENTS], self.log()]))
        if primary:
            tasks = f"{primary['runningCount']} of {primary['desiredCount']} tasks running"
            return Rollout("waiting", f"the ECS service {self._name} has not finished rolling out ({tasks})")
        images = sorted({image for each in service["deployments"] for image in self._images(each)})
        tag = self._settings.image_tag.format(commit=commit)
        return Rollout("waiting", f"the ECS service {self._name} runs {', '.join(images)}, not the tag {tag}")

    def log(self) -> str:
        """The end of the newest CloudWatch stream of each container's group. It only ever explains."""
        try:
            service = self._describe()
            containers = self._containers(service["taskDefinition"]) if service else []
            options = [each.get("logConfiguration", {}).get("options", {}) for each in containers]
            groups = dict.fromkeys(each["awslogs-group"] for each in options if "awslogs-group" in each)
            return "\n".join(line for group in groups for line in self._tail(group))
        except Failure as failure:
            return f"[{failure}]"

    def _tail(self, group: str) -> list[str]:
        logs, lines = self._client("logs"), []
        with self._reading("logs:DescribeLogStreams and logs:GetLogEvents"):
            newest = {"orderBy": "LastEventTime", "descending": True, "limit": 1}
            for stream in logs.describe_log_streams(logGroupName=group, **newest)["logStreams"]:
                place = {"logGroupName": group, "logStreamName": stream["logStreamName"]}
                lines += logs.get_log_events(**place, limit=_LOG_LINES)["events"]
        return [line["message"] for line in lines]

    def _describe(self) -> dict[str, Any] | None:
        with self._reading("ecs:DescribeServices"):
            found = self._client("ecs").describe_services(
                cluster=self._settings.cluster, services=[self._name]
            )
        service = next((each for each in found["services"] if each["status"] == "ACTIVE"), None)
        if service and (controller := service.get("deploymentController", {}).get("type", "ECS")) != "ECS":
            problem = f"The ECS service {self._name} is deployed by {controller}, which cannot be followed."
            raise Failure("configuration", f"{problem} Use a Pipeline environment whose job waits for it.")
        return service

    def _runs(self, deployment: dict[str, Any], commit: str) -> bool:
        tag = self._settings.image_tag.format(commit=commit)
        return any(image.partition("@")[0].endswith(f":{tag}") for image in self._images(deployment))

    def _images(self, deployment: dict[str, Any]) -> list[str]:
        return [each["image"] for each in self._containers(deployment["taskDefinition"])]

    def _containers(self, definition: str) -> list[dict[str, Any]]:
        if definition not in self._definitions:
            with self._reading("ecs:DescribeTaskDefinition"):
                found = self._client("ecs").describe_task_definition(taskDefinition=definition)
            self._definitions[definition] = found["taskDefinition"]["containerDefinitions"]
        return self._definitions[definition]

    def _client(self, service: str) -> Any:
        keys = self.credentials()
        if service not in self._clients:
            self._clients[service] = open_client(service, region_name=self._settings.region, **keys)
        return self._clients[service]

    def _assume(self) -> None:
        settings = self._settings
        asked = {"RoleArn": settings.role_arn, "RoleSessionName": f"darkfactory-{self._run_id}"[:64]}
        asked |= {"ExternalId": settings.external_id} if settings.external_id else {}
        fix = "Check this machine's AWS credentials, and that the role's trust policy admits them."
        with translated(f"The role {settings.role_arn} cannot be assumed", fix):
            sts = open_client("sts", profile_name=settings.profile or None, region_name=settings.region)
            granted = sts.assume_role(**asked)["Credentials"]
        self._keys = {
            "aws_access_key_id": granted["AccessKeyId"],
            "aws_secret_access_key": granted["SecretAccessKey"],
            "aws_session_token": granted["SessionToken"],
        }
        self._expires, self._clients = granted["Expiration"].timestamp(), {}

    def _reading(self, rights: str) -> AbstractContextManager[None]:
        fix = f"Check the region and the cluster, and that {self._settings.role_arn} allows {rights}."
        return translated(f"The ECS service {self._name} cannot be read", fix)


def _is_steady(deployment: dict[str, Any]) -> bool:
    """Behind a Classic Load Balancer there is no rollout state."""
    completed = deployment.get("rolloutState", "COMPLETED") == "COMPLETED"
    return bool(completed and deployment["runningCount"] >= deployment["desiredCount"] > 0)


def _is_failing(deployment: dict[str, Any]) -> bool:
    return bool(
        deployment.get("rolloutState") == "FAILED" or deployment.get("failedTasks", 0) >= FAILED_TASKS
    )
