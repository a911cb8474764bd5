"""An asking as a typed form in the Prefect UI, and a submitted form as a decision."""

from typing import Any, Literal
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.flow_runs import suspend_flow_run
from prefect.input import RunInput
from pydantic import Field, create_model

from darkfactory.actions.home import Home
from darkfactory.actions.people import decide
from darkfactory.core import briefing
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import NAMING, Asked, Decided
from darkfactory.core.snapshot import Snapshot
from darkfactory.flows.bulletin import tell
from darkfactory.ledger.backend import LedgerUnavailable

_COMMENTS = {
    "revise": "To revise, say what should change.",
    "retry": "To retry, add any guidance.",
    "correct": "To correct, say what the scenario should be.",
    "reclassify": "To reclassify, say why it is existing behaviour.",
    "waive": "To waive, give the reason.",
    "amend": "To amend, say how the spec should change.",
}
_BUTTONS = "Then press Resume to send your decision. Cancel only closes this form."


def suspend_with_form(client: SyncPrefectClient, flow_run_id: UUID, run: Snapshot, description: str) -> None:
    assert run.asking
    flow_run = client.read_flow_run(flow_run_id)
    if not (flow_run.state and flow_run.state.is_running()):
        return  # someone has just cancelled or paused it, which the reconciler follows up
    tell("To decide, open the ⋮ menu at the top right of this page and choose Resume.")
    # A key that has been used replays its old answer, so asking again needs a new one.
    key = f"{run.asking.id}-{len(flow_run.empirical_policy.pause_keys or ())}"
    form = create_model("Decision", __base__=RunInput, **_fields(run.asking))
    suspend_flow_run(wait_for_input=form.with_initial_data(description=description), key=key)


def shows_form(state: State[Any], asking: Asked) -> bool:
    return state.is_paused() and (state.state_details.pause_key or "").startswith(f"{asking.id}-")


def _one_of(*values: str) -> Any:
    return Literal.__getitem__(values)


def _text(title: str, description: str | None = None) -> tuple[Any, Any]:
    return str, Field(default="", title=title, description=description)


def _choice(
    title: str, options: tuple[str, ...], chosen: str = "", about: str | None = None
) -> tuple[Any, Any]:
    """Required even when one is chosen already: Prefect would accept a resume that leaves defaults out."""
    shown: dict[str, Any] = {"default": chosen} if chosen else {}
    return _one_of(*options), Field(title=title, description=about, json_schema_extra=shown)


def _fields(asking: Asked) -> dict[str, Any]:
    fields = {}
    for number, each in enumerate(asking.questions, 1):
        fields[f"answer_{number}"] = _choice(f"Question {number}", each.options, each.recommended, each.text)
        fields[f"other_{number}"] = _text(f"Or your own answer to question {number}")
    usual = "answer" if asking.questions else ""
    meanings = " ".join(
        f"{choice.capitalize()} {briefing.meaning(asking, choice)}." for choice in asking.choices
    )
    fields["decision"] = _choice("Decision", asking.choices, usual, meanings)
    uses = " ".join(_COMMENTS[choice] for choice in asking.choices if choice in _COMMENTS)
    fields["comment"] = _text("Comment", uses or None)
    if asking.waivable:
        verbs = " or ".join(choice for choice in NAMING if choice in asking.choices)
        fields["waive"] = _text(f"What to {verbs}", f"Name any of: {', '.join(asking.waivable)}")
    if asking.topic == "task":
        fields["commit"] = _text("Your own work", "To retry from your own work, name its branch or commit.")
    fields["name"] = (str, Field(min_length=1, title="Your name", description=_BUTTONS))
    binding = "Leave this as it is. It keeps a form that was left open from deciding a later matter."
    fields["asking"] = _choice("Form", (asking.id,), asking.id, binding)
    return fields


def record_replies(client: SyncPrefectClient, home: Home, run_id: str, flow_run_id: UUID) -> list[str]:
    """Move the forms submitted to a flow run into the ledger. Returns why any of them decided nothing."""
    problems = []
    for stored in client.filter_flow_run_input(flow_run_id, "suspended-", limit=1000, exclude_keys=set()):
        if not stored.key.endswith("-response"):
            continue
        decision = _decision(stored.decoded_value)
        try:
            decide(home, run_id, decision)
        except LedgerUnavailable:
            raise  # the reply stays in Prefect, for whoever comes next
        except (InputError, Failure) as error:
            # A process may have died between recording the reply and deleting it.
            if not any(event.fact == decision for event in home.ledger.events(run_id)):
                problems.append(str(error))
        client.delete_flow_run_input(flow_run_id, stored.key)
    return problems


def _decision(reply: dict[str, Any]) -> Decided:
    def typed(field: str) -> str:
        return str(reply.get(field) or "").strip()

    questions = range(1, 1 + sum(field.startswith("answer_") for field in reply))
    return Decided(
        asking=reply["asking"],
        choice=reply["decision"],
        by=typed("name"),
        via="form",
        text=typed("comment"),
        answers=tuple(typed(f"other_{number}") or typed(f"answer_{number}") for number in questions),
        waived=tuple(typed("waive").replace(",", " ").split()),
        commit=typed("commit"),
    )
