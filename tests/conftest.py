"""No test may see the credentials or the Prefect profile of whoever runs it."""

import os

from hypothesis import settings

for name in list(os.environ):
    if name.startswith(("ANTHROPIC_", "AWS_", "GITLAB_", "PREFECT_", "DARKFACTORY_", "GIT_DIR", "GIT_INDEX")):
        del os.environ[name]

os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "DO_NOT_TRACK": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The modules that start a server go first, or the last of them would run alone at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("system", "team", "crashes"))
