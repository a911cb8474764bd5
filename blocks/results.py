"""Prefect's results in the storage that the machines share."""

from functools import cache

from prefect.filesystems import WritableFileSystem

from darkfactory.actions.home import Home
from darkfactory.adapters.objects import Objects


@cache
def _results() -> Objects:
    storage = Home().storage
    assert storage
    return storage.under("results")


class ResultsBlock(WritableFileSystem):
    """Keeps task results in each worker's DARKFACTORY_STORAGE. Dark Factory saves it by itself."""

    _block_type_name = "Dark Factory Results"

    # Prefect asks for the synchronous form by `_sync`, and these flows use no other.

    def read_path(self, path: str, _sync: bool = True) -> bytes:  # type: ignore[override]
        if (content := _results().get(path)) is None:
            raise FileNotFoundError(path)
        return content

    def write_path(self, path: str, content: bytes, _sync: bool = True) -> None:  # type: ignore[override]
        _results().put(path, content)
