"""Whose word counts in a project."""

import re
import time

from gitlab.v4.objects import Project

from darkfactory.adapters.gitlab.client import unless_missing

DEVELOPER, MAINTAINER = 30, 40
REFUSAL_SECONDS = 600


def is_machine(username: str) -> bool:
    """By the names that GitLab gives to the accounts of access tokens and services."""
    return bool(re.match(r"(?:project|group)_\d+_bot|service_account_", username))


class Members:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._refused_until: dict[int, float] = {}

    def level(self, user_id: int) -> int:
        member = unless_missing(lambda: self._project.members_all.get(user_id))
        return int(member.access_level) if member and member.state == "active" else 0

    def may_direct(self, user_id: int, username: str) -> bool:
        """A refusal is remembered, or strangers' comments would use up the request budget at every look."""
        # A CI job, which runs the agents' code, may hold a token.
        if is_machine(username) or time.time() < self._refused_until.get(user_id, 0):
            return False
        if self.level(user_id) >= DEVELOPER:
            return True
        self._refused_until[user_id] = time.time() + REFUSAL_SECONDS
        return False
