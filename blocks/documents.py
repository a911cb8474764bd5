"""From a saved block to the settings that it holds."""

from typing import Any, TypeVar

from prefect.blocks.core import Block
from pydantic import ConfigDict, ValidationError

from darkfactory.core.contract import Contract, explain
from darkfactory.core.errors import InputError

EDITABLE = ConfigDict(frozen=False, extra="allow", defer_build=False)

Value = TypeVar("Value", bound=Contract)


def contract_from(contract: type[Value], block: type[Block], name: str, data: dict[str, Any]) -> Value:
    given = {field: value for field, value in data.items() if field in contract.model_fields}
    try:
        return contract.model_validate(given)
    except ValidationError as error:
        where = f'The {block.get_block_type_name()} block "{name}"'
        raise InputError(f"{where} is wrong. Edit it in the Prefect UI. {explain(error)}") from None
