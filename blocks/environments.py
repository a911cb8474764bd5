"""Acceptance environments as Prefect blocks. There may be many, and each lists its repositories."""

from typing import Any

from prefect.blocks.core import Block
from prefect.client.orchestration import SyncPrefectClient
from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema

from darkfactory.adapters.environments.settings import (
    AwsSettings,
    EnvironmentSettings,
    LocalSettings,
    PipelineSettings,
    RemoteSettings,
)
from darkfactory.blocks.documents import EDITABLE, contract_from


class _Form:
    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core)
        own = handler.resolve_ref_schema(schema)
        own["properties"].pop("kind", None)  # the block's type says it
        # Prefect does not find the secrets in these dictionaries, and hides them only under a wildcard.
        own["secret_fields"] = [f"{name}.*" for name in RemoteSettings.SECRETS if name in own["properties"]]
        return schema


class LocalEnvironmentBlock(_Form, Block, LocalSettings):
    """Acceptance tests in Dark Factory's sandbox, with more origins for the browser."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory Local Environment"


class PipelineEnvironmentBlock(_Form, Block, PipelineSettings):
    """Dark Factory promotes a commit to a branch, and tests what GitLab deploys from it."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory Pipeline Environment"


class AwsEnvironmentBlock(_Form, Block, AwsSettings):
    """Dark Factory promotes a commit to a branch, and tests it once an ECS service has rolled it out."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory AWS Environment"


ENVIRONMENT_BLOCKS: dict[type[Block], type[EnvironmentSettings]] = {
    LocalEnvironmentBlock: LocalSettings,
    PipelineEnvironmentBlock: PipelineSettings,
    AwsEnvironmentBlock: AwsSettings,
}


def saved_environments(client: SyncPrefectClient) -> dict[str, EnvironmentSettings]:
    blocks = {block.get_block_type_slug(): block for block in ENVIRONMENT_BLOCKS}
    wanted = {"block_types": {"slug": {"any_": list(blocks)}}, "include_secrets": True}
    found: dict[str, EnvironmentSettings] = {}
    for document in client.request("POST", "/block_documents/filter", json=wanted).json():
        block = blocks[document["block_type"]["slug"]]
        settings = contract_from(ENVIRONMENT_BLOCKS[block], block, document["name"], document["data"])
        found[f"{settings.kind}/{document['name']}"] = settings
    return found
