"""Acceptance environments as Prefect blocks. There may be many, and each lists its repositories."""

from collections.abc import Iterable
from typing import Any

from prefect.blocks.core import Block
from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema

from darkfactory.adapters.environments.settings import (
    AwsSettings,
    EnvironmentSettings,
    LocalSettings,
    PipelineSettings,
    RemoteSettings,
)
from darkfactory.blocks.documents import EDITABLE, Saved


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


def environments_among(saved: Iterable[Saved]) -> dict[str, EnvironmentSettings]:
    found: dict[str, EnvironmentSettings] = {}
    for each in saved:
        if contract := ENVIRONMENT_BLOCKS.get(each.block):
            settings = each.read(contract)
            found[f"{settings.kind}/{each.name}"] = settings
    return found
