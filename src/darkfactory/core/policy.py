"""The operator's choices: models, budgets and protected paths. Pinned with each run."""

from typing import Literal, get_args

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt

from darkfactory.core.config import CONFIG_FILE
from darkfactory.core.contract import Contract
from darkfactory.core.patterns import Patterns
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
    """How hard the model thinks. Empty means the model's own default."""
    turns: PositiveInt = 250
    """The most model calls in one invocation."""
    repairs: PositiveInt = 5
    """How many refused or missing results are sent back."""
    reply_tokens: PositiveInt = 32_000
    """The longest reply."""
    context_tokens: PositiveInt = 200_000
    """Beyond this the model's copy of the conversation starts afresh."""
    input_tokens: PositiveInt = 30_000_000
    """For one invocation. The last reply may pass it."""
    output_tokens: PositiveInt = 500_000
    """For one invocation. The last reply may pass it."""
    total_tokens: PositiveInt = 30_000_000
    """Input and output together."""
    seconds: PositiveFloat = 7200
    """For one invocation."""
    stall_seconds: PositiveFloat = 600
    """How long the model may be silent. Bedrock may send nothing while a model thinks."""


class GitLabPolicy(Contract):
    task_merge_requests: bool = True
    """False keeps every gate but opens only the final merge request: for projects whose approval rules would
    catch each task."""
    branch_template: BranchTemplate = "darkfactory/{run}/{name}"
    """May also use {issue}."""
    pipeline_seconds: PositiveFloat = 7200
    """How long a pipeline may take before a person is asked."""
    base_updates: PositiveInt = 10
    """How often a waiting merge request follows its base before a person is asked."""
    approvers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Usernames by project or group. There, only they answer, approve and waive, only by a comment in GitLab,
    and runs must start from an issue."""
    watch: tuple[str, ...] = ()
    """The projects and groups whose labelled issues start runs."""
    label: str = "darkfactory"
    """The label that starts a run there."""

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
    """For every role that names none."""
    roles: dict[RoleName, RoleSettings] = Field(default_factory=dict)
    """By role, its model and the budgets of one invocation."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """Adds to the built-in price table, by model. A model without a price is refused. The table leaves out
    Bedrock's regional surcharges."""
    run_usd: PositiveFloat = 50
    """What a run may spend before a person is asked, in US dollars."""
    task_usd: PositiveFloat = 15
    """What one task may spend before a person is asked, in US dollars."""
    attempts: PositiveInt = 4
    """Rejected submissions of one task before a person is asked."""
    conflict_attempts: PositiveInt = 3
    """Rejected resolutions of a merge conflict before a person is asked."""
    uat_fixes: PositiveInt = 3
    """Fixes after failed acceptance tests before a person is asked."""
    tasks: PositiveInt = 20
    """The most tasks in one plan."""
    proposals: PositiveInt = 10
    """The most proposals for further work in one run."""
    command_seconds: PositiveFloat = 1800
    """How long one command may take."""
    startup_seconds: PositiveFloat = 90
    """How long the application or a service may take to come up."""
    outage_seconds: PositiveFloat = 3600
    """How long to back off before a person is asked."""
    quota_seconds: PositiveFloat = 300
    """How often to try again while credit is exhausted."""
    concurrent_runs: PositiveInt = 4
    """Further runs queue, by urgency and then by age."""
    commit_template: CommitTemplate = "{title}\n\n{summary}"
    """May also use {run} and {issue}."""
    gitlab: GitLabPolicy = Field(default_factory=GitLabPolicy)
    """Merge requests, approvers and labelled issues."""
    notify: tuple[str, ...] = ()
    """Notification blocks, as `slack-webhook/team`, besides those that are named `darkfactory`."""
    protected: Patterns = ()
    """Gitignore patterns whose changes need a person's authority, besides CI files."""

    def role(self, name: RoleName) -> RoleSettings:
        settings = self.roles.get(name, RoleSettings())
        return settings.model_copy(update={"model": settings.model or self.model})
