"""The operator's settings as Prefect blocks. A block named "default" takes the place of the environment."""

from typing import Any

from prefect.blocks.core import Block
from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema

from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.blocks.documents import EDITABLE, Value, saved_blocks
from darkfactory.blocks.environments import ENVIRONMENT_BLOCKS, environments_among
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
    return any(each.name == name for each in saved_blocks([_block_for(contract)]))


def save(settings: Contract, name: str) -> None:
    _block_for(type(settings))(**dict(settings)).save(name, overwrite=True)


def _block_for(contract: type[Contract]) -> type[Block]:
    return next(block for block in BLOCKS if issubclass(block, contract))


def load_operator() -> Operator:
    fallback, saved = operator_from_environment(), saved_blocks(BLOCKS)
    defaults = {each.block: each for each in saved if each.name == BLOCK_NAME}

    def chosen(block: type[Block], otherwise: Value) -> Value:
        return defaults[block].read(type(otherwise)) if block in defaults else otherwise

    return Operator(
        policy=chosen(PolicyBlock, fallback.policy),
        sandbox=chosen(SandboxBlock, fallback.sandbox),
        model=chosen(ModelBlock, fallback.model),
        gitlab=chosen(GitLabBlock, fallback.gitlab),
        environments=environments_among(saved) or fallback.environments,
    )
