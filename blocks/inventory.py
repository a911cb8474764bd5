"""Which blocks are saved, each as its type's slug and its name."""

from typing import Any

from prefect.client.orchestration import SyncPrefectClient

from darkfactory.blocks.environments import ENVIRONMENT_BLOCKS
from darkfactory.blocks.settings import BLOCK_NAME, BLOCKS

NOTIFIER_NAME = "darkfactory"


def notifiers(client: SyncPrefectClient) -> list[str]:
    """Those that are used because of their name."""
    able = {"block_capabilities": {"all_": ["notify"]}}
    return _slugs(client, block_documents={"name": {"any_": [NOTIFIER_NAME]}}, block_schemas=able)


def settings_blocks(client: SyncPrefectClient) -> tuple[list[str], list[str]]:
    """Those that are used, and those that their name keeps from being used."""
    any_name = tuple(f"{block.get_block_type_slug()}/" for block in ENVIRONMENT_BLOCKS)
    saved = _slugs(client, block_types={"slug": {"any_": [block.get_block_type_slug() for block in BLOCKS]}})
    used = [slug for slug in saved if slug.startswith(any_name) or slug.endswith(f"/{BLOCK_NAME}")]
    return used, [slug for slug in saved if slug not in used]


def _slugs(client: SyncPrefectClient, **query: Any) -> list[str]:
    found = client.request("POST", "/block_documents/filter", json=query).json()
    return sorted(f"{each['block_type']['slug']}/{each['name']}" for each in found)
