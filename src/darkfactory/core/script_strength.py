"""Whether a repaired script still proves all that the old one did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from darkfactory.core.script import Script, Step, accounts_in, unrolled

# These are how a script puts its question: a click in place of one would pass where it fails.
_PROBES = ("double_click", "tab_to", "type", "press", "reload", "clear_cookies", "run", "request")
_NO_EFFECT = ("wait", "hover")
_SETTERS = ("fill", "select", "check", "uncheck")


class _Claim(NamedTuple):
    step: Step
    actor: str
    actions_before: int
    rounds_before: int
    """Of those actions, how many a repeat played."""
    inputs_before: tuple["_Input", ...] = ()


@dataclass(frozen=True)
class _Input:
    """What an actor gives the application, whichever element takes it."""

    actor: str
    given: tuple[str | None, ...]
    step: Step = field(compare=False)


def weakened(old: Script, new: Script) -> list[str]:
    """The assertions of `old` that `new` drops, loosens, reorders or gives to another actor."""
    claims, offers = _claims(old), _claims(new)
    problems, position = [], 0
    previous = matched = _Claim(old.steps[0], "", 0, 0)
    for claim in claims:
        fitting = (
            index
            for index in range(position, len(offers))
            if _covers(offers[index], claim) and _as_late(offers[index], matched, claim, previous)
        )
        if (found := next(fitting, None)) is None:
            problems.append(claim.step.describe())
        else:
            position, previous, matched = found + 1, claim, offers[found]
    added = _liberties(new) - _liberties(old)
    problems += [f"it may not {liberty} more often than before" for liberty in added]
    # A harmless text in place of an awkward one would pass where that fails.
    if _entered(new) - _entered(old):
        problems += [f"it must still enter {value!r}" for value in sorted(_entered(old) - _entered(new))]
    return list(dict.fromkeys(problems))


def lost_inputs(old: Script, new: Script) -> list[str]:
    """The inputs that came before an assertion of `old`, and no longer do."""
    offers, lost = _claims(new)[::-1], Counter[_Input]()
    for claim in _claims(old):
        if offer := next((each for each in offers if _covers(each, claim)), None):
            lost |= Counter(claim.inputs_before) - Counter(offer.inputs_before)
    return [each.step.describe() for each in lost]


def _input(step: Step, actor: str) -> _Input | None:
    if step.do in ("fill", "type", "select", "upload"):
        return _Input(actor, (step.value, step.filename), step)
    if step.do in ("check", "uncheck"):
        return _Input(actor, (step.do,), step)
    if step.dialog == "dismiss" or (step.do == "click" and step.value is not None):
        return _Input(actor, ("dialog", step.dialog or "accept", step.value), step)
    return None


def _entered(script: Script) -> set[str]:
    return {step.value or "" for step in script.steps if step.do in ("fill", "type", "upload")}


def _claims(script: Script) -> list[_Claim]:
    claims, actions, rounds, inputs = [], 0, 0, list[_Input]()
    for _, step, actor, round_ in unrolled(script.steps):
        # How many times Tab must be pressed is only the way there.
        if step.asserts or (step.do in _PROBES and not (step.do == "press" and "Tab" in (step.value or ""))):
            claims.append(_Claim(step, actor, actions, rounds, tuple(inputs)))
        if given := _input(step, actor):
            inputs.append(given)
        if not step.asserts and step.do not in _NO_EFFECT:
            actions, rounds = actions + 1, rounds + (round_ > 0 and step.do != "press")
    return claims


def _as_late(offer: _Claim, matched: _Claim, claim: _Claim, previous: _Claim) -> bool:
    """What was checked after an action, or after a repeat, is not now checked before it."""
    acted = offer.actions_before > matched.actions_before or claim.actions_before == previous.actions_before
    return (acted or not claim.step.asserts) and offer.rounds_before >= claim.rounds_before


def _covers(offer: _Claim, claim: _Claim) -> bool:
    new, old = offer.step, claim.step
    if (new.do, offer.actor) != (old.do, claim.actor):
        return False
    if old.do == "run":
        return new.command == old.command  # another command could print whatever is expected
    if old.do == "request":
        return _request(new) == _request(old)  # a malformed one is refused just as a forbidden one is
    if not old.asserts:
        # A target gives `press` the focus, which the keyboard may not be able to.
        return old.do != "press" or (new.value == old.value and bool(old.target or not new.target))
    had, has = old.given() | {"actor": None}, new.given() | {"actor": None}
    if old.do == "expect_text" and old.text and new.text and old.text in new.text:
        has["text"] = old.text
    if old.do in ("expect_text", "expect_visible"):
        # What is found in a narrower place is also there in a wider one.
        return had.items() <= has.items()
    return had == has


def _request(step: Step) -> tuple[object, ...]:
    return step.method or "GET", step.path, step.headers or {}, step.body


def _liberties(script: Script) -> Counter[str]:
    """What could make an unchanged assertion hold for the wrong reason, if a repair added it."""
    taken: Counter[str] = Counter()
    captured, form = {"unique"}, dict[str, _Input | None]()
    # An address can lead where a missing link should have led.
    taken["go straight to an address"] = len({step.path for step in script.steps if step.do == "goto"})
    for _, step, actor, _ in unrolled(script.steps):
        # A request can do what a missing button should have done.
        if step.do in ("request", "run"):
            taken[f"have a {step.do} step"] += 1
        # A crash passes, and everything is absent from an error page, once a script says that it expects one.
        if step.status and not 200 <= step.status < 400:
            taken[f"expect status {step.status}"] += 1
        if step.dialog == "dismiss":
            taken["dismiss a dialog"] += 1
        if step.do in _SETTERS:
            place, given = f"{actor} {step.target}", _input(step, actor)
            taken["write over an input before it is sent"] += form.setdefault(place, given) != given
        elif not step.asserts and step.do not in _NO_EFFECT:
            form.clear()
        taken.update(f"capture {name} anew" for name in step.captures if name in captured)
        captured.update(step.captures)
        for account in accounts_in([step]) - {actor}:
            taken[f"give the password of {account} to {actor or 'the visitor'}"] = 1
    return taken
