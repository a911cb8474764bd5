"""From a finished spec to the draft that a person approves."""

import json
import re
from collections.abc import Mapping

from darkfactory.actions.context import Context
from darkfactory.actions.guessing import guess
from darkfactory.actions.repositories import open_source
from darkfactory.actions.sources import check_source, repository_config
from darkfactory.core.config import Config
from darkfactory.core.drafts import Draft
from darkfactory.core.facts import Requested
from darkfactory.core.outline import outline
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.sources import Source
from darkfactory.core.spec import Spec
from darkfactory.core.spec_items import excerpt

_ITEM_ID = re.compile(r"\b(?:FR|AC)-\d+(?:\.\d+)*[a-z]?\b")


def make_draft(context: Context, spec: Spec, source: Source, proposed: Config | None = None) -> Draft:
    run, forge = context.run, context.home.forge(source.repo)
    check_source(forge, source.commit, configured=run.requested.config is not None)
    tree = open_source(context.home, source)
    earlier = run.draft if run.draft and run.draft.source.repo == source.repo else None
    if run.requested.config:
        return Draft(spec=spec, source=source, config=run.requested.config, config_origin="option")
    if own := repository_config(forge, source.commit):
        return Draft(spec=spec, source=source, config=own, config_origin="repository")
    if proposed:
        notices = _abandoned_checks(run, earlier, proposed) if earlier else ()
        return Draft(spec=spec, source=source, config=proposed, config_origin="agent", notices=notices)
    if earlier:
        notices = _abandoned_checks(run, earlier, earlier.config)
        return earlier.model_copy(update={"spec": spec, "source": source, "notices": notices})
    usual = guess(tree.files(), tree.read, context.operator.sandbox).config
    return Draft(spec=spec, source=source, config=usual, config_origin="convention")


def _abandoned_checks(run: Snapshot, earlier: Draft, config: Config) -> tuple[str, ...]:
    """An agent that repairs its configuration could also make a failure vanish."""
    failed = [check.command for check in run.baseline.faults] if run.baseline else []
    gone = [
        command for command in earlier.config.checks if command in failed and command not in config.checks
    ]
    carried = earlier.notices if earlier.config_origin == "agent" and not run.approved else ()
    return (
        *carried,
        *(f"This check failed on the base commit, and the agent took it out: {c}" for c in gone),
    )


def document_parts(requested: Requested) -> dict[str, str]:
    """What a spec must account for in the text that the person brought, by the line that it starts on."""
    text = requested.document or requested.request
    parts = outline(text) if requested.document or "\n" in text else {}
    if requested.issue and not requested.document:
        # These headings are ours, not the author's.
        parts = {
            line: part for line, part in parts.items() if line > 1 and not part.startswith("Comment by ")
        }
    return {str(line): words for line, words in parts.items()}


class Coverage:
    """Where the spec put each part of what the person brought, so that nothing is dropped silently."""

    def __init__(self, run: Snapshot, spec: Spec, claimed: Mapping[str, str]) -> None:
        own = run.requested.spec.items if run.requested.spec else {}
        dropped = {name: excerpt(item.text) for name, item in own.items() if name not in spec.items}
        # Once a version is approved it stands for the document, and an amendment is shown as a difference.
        self._parts = {} if run.approved else document_parts(run.requested) | dropped
        self._spec = spec
        earlier = run.draft.coverage if run.draft else {}
        self._places = {key: claimed.get(key) or earlier.get(self._label(key)) for key in self._parts}

    def problems(self) -> list[str]:
        missing = {key: self._parts[key] for key, place in self._places.items() if not place}
        listed = json.dumps(missing, ensure_ascii=False)
        found = (
            [f"In `coverage`, say where each of these went, or why it did not: {listed}"] if missing else []
        )
        for key, place in self._places.items():
            known = {key, *self._spec.items, *_ITEM_ID.findall(self._parts[key])}
            if unknown := [name for name in _ITEM_ID.findall(place or "") if name not in known]:
                found.append(f"`coverage` sends {key} to {', '.join(unknown)}, which the spec does not have.")
        return found

    def shown(self) -> dict[str, str]:
        return {self._label(key): place for key, place in self._places.items() if place}

    def _label(self, key: str) -> str:
        return f"{'Line ' if key.isdigit() else ''}{key} ({self._parts[key]})"
