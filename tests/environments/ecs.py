"""An ECS service in moto, in an account that only the role can see.

Moto runs no containers and never advances a rollout, so each state is written into its model.
"""

import uuid
from datetime import UTC, datetime

import boto3
from moto.ecs.models import ecs_backends

from tests.support import aws

ACCOUNT = "222222222222"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/acceptance"


class Ecs:
    def __init__(self):
        granted = aws.client("sts").assume_role(RoleArn=ROLE, RoleSessionName="pipeline")["Credentials"]
        keys = (granted["AccessKeyId"], granted["SecretAccessKey"], granted["SessionToken"])
        self.session = boto3.Session(*keys, region_name=aws.REGION)
        self.api = self.session.client("ecs", endpoint_url=aws.endpoint())
        self.cluster = f"uat-{uuid.uuid4().hex}"
        self.api.create_cluster(clusterName=self.cluster)
        first = self._definition("first")
        self.api.create_service(cluster=self.cluster, serviceName="web", taskDefinition=first, desiredCount=0)
        self.service = ecs_backends[ACCOUNT][aws.REGION].services[f"{self.cluster}:web"]
        self.settings = {"kind": "aws", "role_arn": ROLE, "region": aws.REGION, "cluster": self.cluster}
        self.settings |= {"service": "web", "image_tag": "git-{commit:.8}"}

    def deployment(self, commit, status="PRIMARY", state="COMPLETED", **more):
        counts = {"desiredCount": 2, "runningCount": 2 * (state == "COMPLETED"), "failedTasks": 0}
        named = {"id": f"ecs-svc/{uuid.uuid4().int}", "taskDefinition": self._definition(f"git-{commit[:8]}")}
        return named | counts | {"status": status, "rolloutState": state, "createdAt": _now()} | more

    def shows(self, *deployments):
        self.service.deployments = list(deployments)
        self.service.task_definition = deployments[0]["taskDefinition"]

    def rolls_out(self, commit):
        self.shows(self.deployment(commit))

    def says(self, message):
        self.service.events.insert(0, {"id": uuid.uuid4().hex, "createdAt": _now(), "message": message})

    def logs(self, line):
        api = self.session.client("logs", endpoint_url=aws.endpoint())
        stream = {"logGroupName": self.cluster, "logStreamName": "web/1"}
        api.create_log_group(logGroupName=self.cluster)
        api.create_log_stream(**stream)
        api.put_log_events(
            **stream, logEvents=[{"timestamp": int(_now().timestamp() * 1000), "message": line}]
        )

    def _definition(self, tag):
        logging = {"logDriver": "awslogs", "options": {"awslogs-group": self.cluster}}
        web = {"name": "web", "image": f"registry.example:5000/web:{tag}", "logConfiguration": logging}
        containers = [each | {"memory": 64} for each in ({"name": "proxy", "image": "proxy:1"}, web)]
        made = self.api.register_task_definition(family="web", containerDefinitions=containers)
        return made["taskDefinition"]["taskDefinitionArn"]


def _now():
    return datetime.now(UTC)
