"""The SDK's client for each provider, set up from `ModelAccess` and nothing else."""

import json
from dataclasses import replace

import httpx2
from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncStream, DefaultAsyncHttpxClient
from pydantic import SecretStr

from darkfactory.adapters.model.access import ModelAccess, bedrock_model_id
from darkfactory.adapters.model.failures import NOT_BILLED, CallFailed
from darkfactory.adapters.model.request import Request, request_body

Client = AsyncAnthropic | AsyncAnthropicBedrock

_CONNECT_SECONDS = 15
_LOOPBACK = ("all://127.0.0.1", "all://localhost", "all://[::1]")


def open_client(access: ModelAccess) -> Client:
    if problem := access.problem():
        raise CallFailed("configuration", problem, usage=NOT_BILLED)
    # A proxy named in the environment is used, except for loopback, which it could not reach.
    # A redirect is not followed: it would send the repository's code to an address that nobody chose.
    http = DefaultAsyncHttpxClient(mounts=dict.fromkeys(_LOOPBACK), follow_redirects=False)
    client = _bedrock(access, http) if access.provider == "bedrock" else _anthropic(access, http)
    client.max_retries = 0
    client._custom_headers = {}  # the SDK has no argument that turns off ANTHROPIC_CUSTOM_HEADERS
    return client


def _anthropic(access: ModelAccess, http: httpx2.AsyncClient) -> AsyncAnthropic:
    url = access.base_url or "https://api.anthropic.com"
    return AsyncAnthropic(
        api_key=_reveal(access.api_key), base_url=url, http_client=http, open_telemetry=False
    )


def _bedrock(access: ModelAccess, http: httpx2.AsyncClient) -> AsyncAnthropicBedrock:
    region = access.region() or _region_of(access.aws_profile)
    url = access.base_url or f"https://bedrock-runtime.{region}.amazonaws.com"
    client = AsyncAnthropicBedrock(aws_region=region, base_url=url, http_client=http, open_telemetry=False)
    if access.aws_profile or access.aws_access_key_id:
        # Set afterwards, since the constructor refuses them while AWS_BEARER_TOKEN_BEDROCK is set.
        client.api_key = None
        client.aws_profile = access.aws_profile
        client.aws_access_key = access.aws_access_key_id
        client.aws_secret_key = _reveal(access.aws_secret_access_key)
        client.aws_session_token = _reveal(access.aws_session_token)
    return client


def _region_of(profile: str | None) -> str:
    import boto3  # type: ignore[import-untyped,unused-ignore]  # slow to import, and only Bedrock needs it

    if not (region := boto3.Session(profile_name=profile).region_name):
        message = f"The AWS profile {profile} names no region. Set aws_region to one such as us-east-1."
        raise CallFailed("configuration", message, usage=NOT_BILLED)
    return str(region)


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


async def open_stream(client: Client, request: Request, stall_seconds: float) -> AsyncStream[object]:
    body = content = None
    if isinstance(client, AsyncAnthropicBedrock):
        # This client rewrites the body for AWS, so it cannot take bytes.
        body = json.loads(request_body(replace(request, model=bedrock_model_id(request.model))))
    else:
        content = request_body(request)
    # The limit applies to each read from the socket, so a ping renews it.
    timeout = httpx2.Timeout(stall_seconds, connect=min(stall_seconds, _CONNECT_SECONDS))
    return await client.post(
        "/v1/messages",
        body=body,
        content=content,
        options={"timeout": timeout},
        cast_to=object,
        stream=True,
        stream_cls=AsyncStream[object],
    )
