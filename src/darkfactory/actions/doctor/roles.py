"""Whether each role has its prompts, a result that a model can be asked for, and budgets that fit."""

from pydantic import PydanticUserError

from darkfactory.actions.coding import Docs
from darkfactory.actions.doctor.findings import Seen
from darkfactory.actions.operator_checks import priced
from darkfactory.actions.refinement import Questions, Readiness
from darkfactory.actions.tester_forms import Lack, ProgramSubmission, Submission
from darkfactory.adapters.model.access import plain_model_name
from darkfactory.agents.roles import all_prompts
from darkfactory.agents.tools import schema_of
from darkfactory.core.contract import Contract
from darkfactory.core.policy import REVIEWERS, ROLES, Policy, RoleName
from darkfactory.core.pricing import Usage
from darkfactory.core.results import Plan, Review, Scenarios, Work

RESULTS: dict[RoleName, tuple[type[Contract], ...]] = {
    "requirements": (Questions, Readiness),
    "planner": (Plan,),
    "coder": (Work,),
    "scenario_writer": (Scenarios,),
    "tester": (Submission, ProgramSubmission, Lack),
    "documenter": (Docs,),
    **dict.fromkeys(REVIEWERS, (Review,)),
}
_OF_A_TASK = ("coder", "documenter", *REVIEWERS)
_REINSTALL = "Install Dark Factory again."


def roles(policy: Policy) -> Seen:
    policy = priced(policy)
    problems = [
        problem for role in ROLES for problem in (_broken(role), _unaffordable(policy, role)) if problem
    ]
    yield from (("failed", problem) for problem in problems)
    if not problems:
        yield (
            "ok",
            f"{len(ROLES)} roles have a prompt, a result contract and a price: {', '.join(policy.prices)}",
        )


def _broken(role: RoleName) -> str | None:
    try:
        all_prompts(role)
        for contract in RESULTS[role]:
            schema_of(contract)
    except OSError as error:
        return f"The prompt {error.filename} cannot be read. {_REINSTALL}"
    except PydanticUserError as error:
        return f"No model can be told the result contract of the {role}: {error.message} {_REINSTALL}"
    return None


def _unaffordable(policy: Policy, role: RoleName) -> str | None:
    """A call is made only if its ceiling fits the limits."""
    settings = policy.role(role)
    ceiling = policy.prices[plain_model_name(settings.model)].of(Usage(output=settings.reply_tokens))
    limits = {"run_usd": policy.run_usd} | ({"task_usd": policy.task_usd} if role in _OF_A_TASK else {})
    if low := [name for name, limit in limits.items() if limit < ceiling]:
        return (
            f"One reply of the {role} may cost ${ceiling:.2f}, so it could never be called. "
            f"Raise the policy's {' and '.join(low)}, or lower the role's reply_tokens."
        )
    return None
