"""An asking as a typed form in the Prefect UI, and a submitted form as a decision."""

from typing import Any, Literal
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.input import RunInput
from pydantic import Field, create_model

from darkfactory.actions.people import decide
from darkfactory.actions.settings import Home
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Asked, Decided
from darkfactory.core.markup import bullets, inert, inline, paragraphs

_COMMENTS = {
    "revise": "what to change",
    "retry": "any guidance",
    "waive": "the reason",
    "amend": "how the spec should change",
}


def _one_of(*values: str) -> Any:
    return Literal.__getitem__(values)


def form_for(asking: Asked, cost_usd: float, problem: str = "") -> type[RunInput]:
    fields: dict[str, Any] = {}
    for number, question in enumerate(asking.questions, 1):
        choice = Field(default=question.recommended, title=f"Question {number}", description=question.text)
        fields[f"answer_{number}"] = (_one_of(*question.options), choice)
        fields[f"other_{number}"] = (str, Field(default="", title=f"Or your own answer to {number}"))
    # No default: Prefect accepts an empty resume when every field has one.
    fields["decision"] = (_one_of(*asking.choices), Field(title="Decision"))
    uses = "; ".join(f"to {choice}, {_COMMENTS[choice]}" for choice in asking.choices if choice in _COMMENTS)
    fields["comment"] = (
        str,
        Field(default="", title="Comment", description=f"Say, {uses}." if uses else None),
    )
    if asking.waivable:
        names = f"To waive, name any of: {', '.join(asking.waivable)}"
        fields["waive"] = (str, Field(default="", title="Waive", description=names))
    if asking.topic == "task":
        own = "To retry from your own work, its branch or commit."
        fields["commit"] = (str, Field(default="", title="Commit", description=own))
    fields["name"] = (str, Field(min_length=1, title="Your name"))
    # Required and filled in, so that a form left open, or a blind API call, cannot answer the next asking.
    fields["asking"] = (_one_of(asking.id), Field(title="Form", json_schema_extra={"default": asking.id}))
    form: type[RunInput] = create_model("Decision", __base__=RunInput, **fields)
    return form.with_initial_data(description=inert(_description(asking, cost_usd, problem)))


def _description(asking: Asked, cost_usd: float, problem: str) -> str:
    questions = [
        paragraphs(
            f"**{number}. {inline(question.text)}** {inline(question.context)}",
            bullets(each + " (recommended)" * (each == question.recommended) for each in question.options),
        )
        for number, question in enumerate(asking.questions, 1)
    ]
    return paragraphs(
        f"**Your last reply was not recorded.** {inline(problem)}" if problem else "",
        f"## {inline(asking.title)}",
        f"Spent so far: ${cost_usd:.2f}.",
        asking.text,
        *questions,
    )


def record_replies(client: SyncPrefectClient, home: Home, run_id: str, flow_run_id: UUID) -> list[str]:
    """Move the forms submitted to a flow run into the ledger. Returns why any of them decided nothing."""
    problems = []
    for stored in client.filter_flow_run_input(flow_run_id, "suspended-", limit=1000, exclude_keys=set()):
        if stored.key.endswith("-response"):
            decision = _decision(stored.decoded_value)
            try:
                decide(home, run_id, decision)
            except InputError as error:
                recorded = any(event.fact == decision for event in home.ledger.events(run_id))
                problems += [] if recorded else [str(error)]
            client.delete_flow_run_input(flow_run_id, stored.key)
    return problems


def _decision(reply: dict[str, Any]) -> Decided:
    numbers = range(1, len(reply) + 1)
    given = [str(reply.get(f"other_{n}") or "").strip() or reply.get(f"answer_{n}") for n in numbers]
    return Decided(
        asking=reply["asking"],
        choice=reply["decision"],
        by=reply["name"].strip(),
        via="form",
        text=reply.get("comment") or "",
        answers=tuple(filter(None, given)),
        waived=tuple((reply.get("waive") or "").replace(",", " ").split()),
        commit=(reply.get("commit") or "").strip(),
    )
