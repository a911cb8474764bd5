"""Imported once by the fork server, so that no flow run pays for it before its first model call."""

import gc
from contextlib import suppress
from importlib import import_module

from darkfactory.adapters.garbage import collect_rarely

_IMPORTED_ON_FIRST_USE = (
    "anyio._backends._asyncio",
    "fastapi.encoders",
    "httpcore2",
    "prefect.task_engine",
    "prefect.utilities.visualization",
    "sqlalchemy.dialects.sqlite",
    "truststore",
)

collect_rarely()
import_module("darkfactory.deployments.worker")
for name in _IMPORTED_ON_FIRST_USE:
    with suppress(ImportError):  # a library that has been rearranged only costs time
        import_module(name)

gc.freeze()  # a child's collector would otherwise touch, and so copy, every page that it inherits
