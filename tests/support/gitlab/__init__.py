"""A stateful GitLab on loopback: the REST API and git over HTTP, on real bare repositories."""

from tests.support.gitlab.clock import Lag
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.instance import GitLab
from tests.support.gitlab.people import DEVELOPER, GUEST, MAINTAINER, NO_ONE, OWNER, REPORTER
from tests.support.gitlab.pipelines import Job

__all__ = [
    "DEVELOPER", "GUEST", "MAINTAINER", "NO_ONE", "OWNER", "REPORTER", "GitLab", "Job", "Lag", "Refused",
]  # fmt: skip
