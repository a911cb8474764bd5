"""The operator's settings as Prefect blocks. A block named "default" takes the place of the environment."""

from typing import Any

from prefect.blocks.core import Block
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema

from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.blocks.documents import EDITABLE, Value, contract_from
from darkfactory.blocks.environments import ENVIRONMENT_BLOCKS, saved_environments
from darkfactory.blocks.results import ResultsBlock
from darkfactory.core.contract import Contract
from darkfactory.core.policy import Policy

BLOCK_NAME = "default"


class _PlainFields:
    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """An empty field already means none. The UI would hide each behind tabs, with "None" chosen."""
        schema = handler(core)
        for field in handler.resolve_ref_schema(schema)["properties"].values():
            if "anyOf" in field:
                field |= field.pop("anyOf")[0]
                del field["default"]
        return schema


class ModelBlock(_PlainFields, Block, ModelAccess):
    """Where Dark Factory's models are served, and the credentials. Name it "default"."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory Model"


class PolicyBlock(Block, Policy):
    """Dark Factory's models, budgets and protected paths. Name it "default"."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory Policy"


class SandboxBlock(_PlainFields, Block, SandboxSettings):
    """How Dark Factory runs repository code. Name it "default"."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory Sandbox"


class GitLabBlock(_PlainFields, Block, GitLabAccess):
    """Where Dark Factory finds GitLab, and its tokens. Name it "default"."""

    model_config = EDITABLE
    _block_type_name = "Dark Factory GitLab"


BLOCKS: tuple[type[Block], ...] = (
    ModelBlock,
    PolicyBlock,
    SandboxBlock,
    GitLabBlock,
    ResultsBlock,
    *ENVIRONMENT_BLOCKS,
)


def is_saved(contract: type[Contract], name: str) -> bool:
    with get_client(sync_client=True) as client:
        try:
            client.read_block_document_by_name(name, _block_for(contract).get_block_type_slug())
        except ObjectNotFound:
            return False
    return True


def save(settings: Contract, name: str) -> None:
    _block_for(type(settings))(**dict(settings)).save(name, overwrite=True)


def _block_for(contract: type[Contract]) -> type[Block]:
    return next(block for block in BLOCKS if issubclass(block, contract))


def load_operator() -> Operator:
    fallback = operator_from_environment()
    with get_client(sync_client=True) as client:

        def saved(block: type[Block], otherwise: Value) -> Value:
            try:
                document = client.read_block_document_by_name(BLOCK_NAME, block.get_block_type_slug())
            except ObjectNotFound:
                return otherwise
            return contract_from(type(otherwise), block, BLOCK_NAME, document.data)

        return Operator(
            policy=saved(PolicyBlock, fallback.policy),
            sandbox=saved(SandboxBlock, fallback.sandbox),
            model=saved(ModelBlock, fallback.model),
            gitlab=saved(GitLabBlock, fallback.gitlab),
            environments=saved_environments(client) or fallback.environments,
        )
