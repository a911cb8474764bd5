"""Moto's AWS on a free loopback port, and the variables that send boto3 there with dummy keys."""

import logging
import uuid
from functools import cache

import boto3

REGION = "eu-west-1"
KEYS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy-secret-key"}


@cache
def endpoint():
    """One server for the process, because it is slow to start. Tests keep apart by unique names."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    return f"http://127.0.0.1:{server.get_host_and_port()[1]}"


@cache
def client(service):
    return boto3.client(service, endpoint_url=endpoint(), region_name=REGION, **KEYS)


def variables(url=None):
    keys = {name.upper(): value for name, value in KEYS.items()}
    return keys | {"AWS_ENDPOINT_URL": url or endpoint(), "AWS_DEFAULT_REGION": REGION}


def use(monkeypatch, url=None):
    for name, value in variables(url).items():
        monkeypatch.setenv(name, value)


def new_bucket():
    name = f"bucket-{uuid.uuid4().hex}"
    client("s3").create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": REGION})
    return f"s3://{name}"
