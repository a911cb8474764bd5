"""What a handler has to work with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from darkfactory.actions.credit import on_credit
from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator
from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.gitlab.forge import GitLabForge
from darkfactory.adapters.masking import Masker, ledger_passwords
from darkfactory.adapters.model.access import plain_model_name
from darkfactory.adapters.model.client import Model
from darkfactory.adapters.stop import Stop
from darkfactory.agents.calls import Runtime
from darkfactory.agents.loop import Agent, Job
from darkfactory.core.actions import Step
from darkfactory.core.contract import Contract
from darkfactory.core.facts import Fact
from darkfactory.core.snapshot import Snapshot, TaskState
from darkfactory.ledger.conversations import Account, Conversation
from darkfactory.ledger.leases import Lease

Result = TypeVar("Result", bound=Contract)


@dataclass(frozen=True)
class Context:
    home: Home
    operator: Operator
    lease: Lease
    run: Snapshot
    """As it was when the step was reserved."""
    step: Step
    stop: Stop
    confirm: Callable[[], None]
    """Raises `Interrupted` if the step is no longer wanted. `stop` learns of that a moment later."""
    model: Callable[[], Model]
    record: Callable[[Fact], None]
    """For facts along the way. The handler's result is recorded for it."""
    show: Callable[[str], None]

    @property
    def forge(self) -> LocalForge:
        return self.home.forge(self.run.source.repo)

    @property
    def gitlab(self) -> GitLabForge:
        return self.home.gitlab_forge(self.run.source.repo)

    @property
    def clone(self) -> Clone:
        return self.forge.clone

    @property
    def masker(self) -> Masker:
        return Masker([*self.operator.secrets(), *ledger_passwords()])

    def conversation(self, job: Job, subject: str = "", task: TaskState | None = None) -> Conversation:
        policy = self.run.policy
        account = Account(
            role=job.role,
            model=policy.role(job.role).model,
            run_usd=self.run.cap_usd,
            task=task.key if task else "",
            task_usd=policy.task_usd * (1 + task.budget_extensions) if task else 0,
            fingerprint=self.operator.model.fingerprint(),
        )
        return Conversation(self.lease, "/".join(filter(None, (job.role, subject))), account)

    def consult(
        self, job: Job, result: type[Result], subject: str = "", task: TaskState | None = None
    ) -> Result:
        """Run an agent until it gives its result. The same role and subject continue one conversation."""
        settings = self.run.policy.role(job.role)
        runtime = Runtime(
            model=self.model(),
            settings=settings,
            price=self.run.policy.prices[plain_model_name(settings.model)],
            stop=self.stop,
            confirm=self.confirm,
            masker=self.masker,
            evidence=self.home.evidence,
            show=lambda line: self.show(f"[{job.role}] {line}"),
        )
        guided = replace(job, notes=(*job.notes, *self.step.guidance))
        fingerprint = self.operator.model.fingerprint()
        with on_credit(self.home.ledger, self.run, fingerprint, settings.model, runtime.model.probe):
            return result.model_validate(Agent(guided, self.conversation(job, subject, task), runtime).run())
