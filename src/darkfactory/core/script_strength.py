"""Whether a repaired script still proves all that the old one did."""

from collections.abc import Sequence
from typing import NamedTuple

from darkfactory.core.script import Script, Step, unrolled

# These are how a script puts its question: a click in place of one would pass where it fails.
_PROBES = ("double_click", "tab_to", "type", "press", "reload", "clear_cookies")
_NO_EFFECT = ("wait", "hover")


class _Claim(NamedTuple):
    step: Step
    actor: str
    actions_before: int
    rounds_before: int
    """Of those actions, how many a repeat played."""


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
    if any(claim.step.expects_absence for claim in claims):
        # Everything is absent from an error page, once a script says that it expects one.
        excuses = sorted(_error_statuses(offers) - _error_statuses(claims))
        problems += [f"it did not expect status {status} before" for status in excuses]
    return list(dict.fromkeys(problems))


def _claims(script: Script) -> list[_Claim]:
    claims, actions, rounds = [], 0, 0
    for _, step, actor, round_ in unrolled(script.steps):
        # How many times Tab must be pressed is only the way there.
        if step.asserts or (step.do in _PROBES and not (step.do == "press" and "Tab" in (step.value or ""))):
            claims.append(_Claim(step, actor, actions, rounds))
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


def _error_statuses(claims: Sequence[_Claim]) -> set[int]:
    return {status for claim in claims if (status := claim.step.status) and not 100 <= status < 400}
