"""What GitLab or ECS says about a commit's way into an environment."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rollout:
    state: Literal["waiting", "live", "failed"]
    detail: str
    """What is awaited, which deployment is live, or what went wrong."""
