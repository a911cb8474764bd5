"""Whether the operator's settings could carry a run."""

from darkfactory.actions.settings import Operator
from darkfactory.adapters.model.access import plain_model_name
from darkfactory.adapters.sandbox import check_sandbox
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.policy import ROLES, Policy
from darkfactory.core.pricing import PRICES


def priced(policy: Policy) -> Policy:
    """The policy with the price of each model that it uses."""
    known = PRICES | {plain_model_name(model): price for model, price in policy.prices.items()}
    models = {plain_model_name(policy.role(role).model) for role in ROLES}
    if unknown := sorted(models - known.keys()):
        raise InputError(
            f"There is no price for {', '.join(unknown)}, so no spending limit could hold. "
            f"Add it to the policy's prices, or choose one of {', '.join(known)}."
        )
    return policy.model_copy(update={"prices": {model: known[model] for model in models}})


def check_operator(operator: Operator) -> None:
    if problem := operator.model.problem():
        raise InputError(problem)
    priced(operator.policy)
    try:
        check_sandbox(operator.sandbox)
    except Failure as failure:
        raise InputError(str(failure)) from None
