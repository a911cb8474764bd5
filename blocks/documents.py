"""From a saved block to the settings that it holds."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from prefect.blocks.core import Block
from prefect.client.orchestration import get_client
from pydantic import ConfigDict, ValidationError

from darkfactory.core.contract import Contract, explain
from darkfactory.core.errors import InputError

_SPELLED = {
    word.lower(): word
    for word in ("API", "ARN", "AWS", "CA", "CI", "GitLab", "ID", "MB", "UAT", "URL", "USD")
}


def _title(name: str, _: object) -> str:
    """The form would otherwise ask for "Api Key" and "Run Usd"."""
    words = " ".join(_SPELLED.get(word, word) for word in name.split("_"))
    return words[0].upper() + words[1:]


EDITABLE = ConfigDict(frozen=False, extra="allow", defer_build=False, field_title_generator=_title)

Value = TypeVar("Value", bound=Contract)


class Saved(NamedTuple):
    block: type[Block]
    name: str
    data: dict[str, Any]

    def read(self, contract: type[Value]) -> Value:
        given = {field: value for field, value in self.data.items() if field in contract.model_fields}
        try:
            return contract.model_validate(given)
        except ValidationError as error:
            where = f'The {self.block.get_block_type_name()} block "{self.name}"'
            raise InputError(f"{where} is wrong. Edit it in the Prefect UI. {explain(error)}") from None


def saved_blocks(blocks: Iterable[type[Block]]) -> list[Saved]:
    """In one request, since every start of a run waits for it."""
    by_slug = {block.get_block_type_slug(): block for block in blocks}
    wanted = {"block_types": {"slug": {"any_": list(by_slug)}}, "include_secrets": True}
    with get_client(sync_client=True) as client:
        documents = client.request("POST", "/block_documents/filter", json=wanted).json()
    return [Saved(by_slug[each["block_type"]["slug"]], each["name"], each["data"]) for each in documents]
