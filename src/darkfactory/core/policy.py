"""The operator's choices: models, budgets and protected paths. Pinned with each run."""

from typing import Literal, get_args

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt

from darkfactory.core.config import CONFIG_FILE, Patterns
from darkfactory.core.contract import Contract
from darkfactory.core.pricing import Price
from darkfactory.core.templates import BranchTemplate, CommitTemplate

Reviewer = Literal["code_reviewer", "security_reviewer"]
REVIEWERS: tuple[Reviewer, ...] = get_args(Reviewer)
RoleName = Literal["requirements", "planner", "coder", "scenario_writer", "tester", "documenter", Reviewer]
ROLES: tuple[RoleName, ...] = get_args(RoleName)

ALWAYS_PROTECTED = (
    *(f"/{CONFIG_FILE}", "*.gitlab-ci.yml", "*.gitlab-ci.yaml", "/.gitlab/", "/.github/", "/.circleci/"),
    *("/.buildkite/", "/.ci/", "Jenkinsfile*", "/.travis.yml", "azure-pipelines*.yml", "CODEOWNERS"),
    *("/bitbucket-pipelines.yml", "/.drone.yml", "/.woodpecker*", "/.husky/", "/.githooks/"),
    *("/.pre-commit-config.yaml", "/.gitmodules"),
)


class RoleSettings(Contract):
    """A role's model, and the budgets of one invocation of it."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: str = ""
    """Empty means the policy's `model`."""
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    turns: PositiveInt = 250
    repairs: PositiveInt = 5
    """How many refused or missing results are sent back."""
    reply_tokens: PositiveInt = 32_000
    context_tokens: PositiveInt = 200_000
    """Beyond this the model's copy of the conversation starts afresh."""
    input_tokens: PositiveInt = 30_000_000
    output_tokens: PositiveInt = 500_000
    total_tokens: PositiveInt = 30_000_000
    seconds: PositiveFloat = 7200
    stall_seconds: PositiveFloat = 600


class GitLabPolicy(Contract):
    task_merge_requests: bool = True
    """False keeps every gate but opens only the final merge request."""
    branch_template: BranchTemplate = "darkfactory/{run}/{name}"
    pipeline_seconds: PositiveFloat = 7200
    base_updates: PositiveInt = 10
    """How often a waiting merge request follows its base before a person is asked."""
    approvers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Usernames by project or group. There, only they answer, approve and waive, and only in GitLab."""
    watch: tuple[str, ...] = ()
    """The projects and groups whose labelled issues start runs."""
    label: str = "darkfactory"

    def approvers_of(self, repo: str, project: str) -> tuple[str, ...]:
        """Those listed for the project, or else for its nearest group. Empty means anyone."""
        address = f"/{project or repo.replace(':', '/').removesuffix('.git')}/".lower()
        # Another name for GitLab's host must not be a way round the list, so there any part may match.
        matches = address.startswith if project else lambda path: ":" in repo and path in address
        paths = [path for path in self.approvers if matches(f"/{path.strip('/')}/".lower())]
        return self.approvers[max(paths, key=len)] if paths else ()


class Policy(Contract):
    model_config = ConfigDict(allow_inf_nan=False)

    model: str = "claude-sonnet-5-6"
    roles: dict[RoleName, RoleSettings] = Field(default_factory=dict)
    prices: dict[str, Price] = Field(default_factory=dict)
    """Adds to the built-in price table, by model."""
    run_usd: PositiveFloat = 50
    task_usd: PositiveFloat = 15
    attempts: PositiveInt = 4
    """Rejected submissions of one task before a person is asked."""
    conflict_attempts: PositiveInt = 3
    uat_fixes: PositiveInt = 3
    tasks: PositiveInt = 20
    """The most tasks in one plan."""
    proposals: PositiveInt = 10
    command_seconds: PositiveFloat = 1800
    startup_seconds: PositiveFloat = 90
    """How long the application or a service may take to come up."""
    outage_seconds: PositiveFloat = 3600
    """How long to back off before a person is asked."""
    quota_seconds: PositiveFloat = 300
    """How often to try again while credit is exhausted."""
    concurrent_runs: PositiveInt = 4
    """Further runs queue, by urgency and then by age."""
    commit_template: CommitTemplate = "{title}\n\n{summary}"
    gitlab: GitLabPolicy = Field(default_factory=GitLabPolicy)
    protected: Patterns = ()
    """Gitignore patterns whose changes need a person's authority, besides CI files."""

    def role(self, name: RoleName) -> RoleSettings:
        settings = self.roles.get(name, RoleSettings())
        return settings.model_copy(update={"model": settings.model or self.model})
