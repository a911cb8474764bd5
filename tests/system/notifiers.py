"""Prefect's own notification blocks, aimed at a listener of the test's."""

import json
from contextlib import contextmanager


@contextmanager
def saved(factory, slug, name, data):
    type_id = factory.api(f"/block_types/slug/{slug}")["id"]
    schemas = factory.api("/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [type_id]}}})
    ids = {"block_type_id": type_id, "block_schema_id": schemas[0]["id"]}
    made = factory.api("/block_documents/", {"name": name, "data": data, **ids})
    try:
        yield
    finally:
        factory.api(f"/block_documents/{made['id']}", method="DELETE")


def mattermost(factory, name, listener):
    data = {"hostname": "127.0.0.1", "port": listener.server_port, "token": "dummy", "secure": False}
    return saved(factory, "mattermost-webhook", name, data)


def webhook(factory, name, url):
    return saved(
        factory, "custom-webhook", name, {"name": name, "url": url, "json_data": {"text": "{{body}}"}}
    )


def heard(listener, job):
    """What Mattermost was told about the job."""
    texts = [json.loads(each.body)["text"] for each in listener.requests if each.path == "/hooks/dummy"]
    return [text for text in texts if job.id in text]
