"""The REST API. Importing an endpoint module registers its routes."""

from tests.support.gitlab.api import accounts, ci, code, deployments, issues, merge_requests, notes, projects
from tests.support.gitlab.api.routing import serve

__all__ = ["accounts", "ci", "code", "deployments", "issues", "merge_requests", "notes", "projects", "serve"]
