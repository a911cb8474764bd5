"""The requirements agent, and the checks that its spec must pass."""

import json
import re
from functools import partial
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from darkfactory.actions.briefs import brief, surroundings
from darkfactory.actions.context import Context
from darkfactory.actions.drafts import Coverage, document_parts, make_draft
from darkfactory.actions.guessing import guess
from darkfactory.actions.repositories import Forest, line_count, open_source
from darkfactory.actions.sources import repository_config
from darkfactory.agents.loop import Job
from darkfactory.agents.reading import Tree, listing, reading_tools
from darkfactory.agents.roles import prompt
from darkfactory.agents.tools import Refused, Tool, refuse_if
from darkfactory.core import readiness
from darkfactory.core.actions import Refine
from darkfactory.core.config import Config
from darkfactory.core.contract import Contract, Text
from darkfactory.core.drafts import Link
from darkfactory.core.facts import Drafted, Refined, Said
from darkfactory.core.markup import bullets, clip, one_line
from darkfactory.core.results import Line, Question, duplicates
from darkfactory.core.sources import Source
from darkfactory.core.spec import BASELINE, DECISIONS, OPEN_ITEMS, PREAMBLE, SECTIONS, Spec
from darkfactory.core.spec_reader import build_spec

MAX_SPEC_CHARACTERS = 400_000
MAX_QUESTIONS = 8
_SEVERAL = (
    "The most relevant first: {names}. Every path, in tools and citations, starts with one of these names. "
    "Below are the guides and files of {first}. Those of any other come with your first read of it."
)


class Commentary(Contract):
    text: Text


class Sections(Contract):
    title: Annotated[str, StringConstraints(max_length=200)] = ""
    """The spec's title. Needed once."""
    sections: dict[str, str]
    """Markdown bodies by section name, without the heading. Each replaces that whole section."""


class Questions(Contract):
    questions: tuple[Question, ...] = Field(min_length=1, max_length=MAX_QUESTIONS)


class Readiness(Contract):
    """What you leave out stays as in your last accepted call."""

    config: Config | None = None
    """Only if the repository has none."""
    coverage: dict[str, Line] = Field(default_factory=dict)
    """For each key of document_parts and each id dropped from a person's draft: where it went, or why."""
    repository: str = ""
    """Only with several repositories: the one that this spec changes."""
    linked: tuple[Link, ...] | None = None
    """Changes that the request needs in other repositories. Each gets its own spec."""


class ConfiguredReadiness(Readiness):
    """What you leave out stays as in your last accepted call."""

    # A proposal would be ignored, and its schema is larger than those of all the other tools together.
    config: SkipJsonSchema[Config | None] = None


def refine(context: Context, action: Refine) -> Refined:
    desk = _Desk(context)
    job = Job("requirements", desk.brief, desk.tools(), action.notes, lambda: desk.sections)
    heard = tuple(note.id for note in action.notes)
    return context.consult(job, Refined).model_copy(update={"heard": heard})


class _Desk:
    """The spec as it is being written, and the tools that write it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._run = run = context.run
        own = run.requested.spec
        self._title = run.title
        self.sections = ({PREAMBLE: own.preamble} if own and own.preamble else {}) | run.sections
        self._sources = {source.name: source for source in (*run.requested.sources, run.source)}
        self._first = open_source(context.home, run.source)
        several = len(self._sources) > 1
        self._forest = Forest(context.home, list(self._sources.values()), run.source) if several else None
        self._tree: Tree = self._forest or self._first

    def brief(self) -> str:
        requested = self._run.requested
        spec = self._spec() if self.sections else None
        parts = {} if self._run.approved else document_parts(requested)
        return brief(
            request=requested.request,
            background=requested.background,
            document=requested.document,
            document_parts=json.dumps(parts, ensure_ascii=False) if parts else "",
            draft=spec.markdown if spec else "",
            draft_problems="\n".join(self._problems(spec)) if spec else "",
            decisions="" if spec else self._decisions(),
            **self._repositories(),
        )

    def _repositories(self) -> dict[str, str]:
        first = surroundings(self._first, self._first) | {"configuration": self._configuration()}
        if self._forest is None:
            return first
        name = self._run.source.name
        return {
            "repositories": _SEVERAL.format(names=", ".join(self._sources), first=name),
            **first,
            "files": listing(self._forest.files(name)),
            "other_repositories": self._forest.introductions(again=True),
        }

    def _fixed_config(self) -> Config | None:
        return self._run.requested.config or repository_config(self._context.forge, self._run.source.commit)

    def _configuration(self) -> str:
        run = self._run
        if fixed := self._fixed_config():
            # Another of the repositories may have none.
            others = f"\nFor a repository that has none: {prompt('configuring')}" if self._forest else ""
            return f"Fixed for this run:\n{fixed.toml}{others}"
        if run.draft:
            return f"{prompt('configuring')}\nProposed so far:\n{run.config.toml}"
        tree = open_source(self._context.home, run.source)
        guessed = guess(tree.files(), tree.read, self._context.operator.sandbox).config
        hint = (
            f" Its file names suggest this, which nobody has tried:\n{guessed.toml}" if guessed.setup else ""
        )
        return f"{prompt('configuring')}\nThe repository has none: propose one.{hint}"

    def tools(self) -> list[Tool[Any]]:
        reading = reading_tools(self._tree)
        ready = ConfiguredReadiness if self._forest is None and self._fixed_config() else Readiness
        return [
            *(map(self._forest.introducing, reading) if self._forest else reading),
            Tool("emit_commentary", "Shows a line in the run's log.", Commentary, self._comment),
            Tool("emit_document_section", "Writes sections of the spec.", Sections, self._write),
            Tool("emit_questions", "Asks a person, and ends your turn.", Questions, self._ask, final=True),
            Tool("emit_readiness", "Sends the spec for approval.", ready, self._finish, final=True),
        ]

    def _comment(self, said: Commentary) -> str:
        self._context.record(Said(text=clip(self._context.masker.mask(said.text), 2000)))
        return "Shown."

    def _write(self, written: Sections) -> str:
        written = self._context.masker.masked(written)
        known = {name.casefold(): name for name in (*SECTIONS, *self.sections) if name != DECISIONS}
        if unknown := [name for name in written.sections if name.casefold() not in known]:
            names = ", ".join(known.values())
            raise Refused(f"Nothing was written. No section {', '.join(unknown)}: use {names}.")
        sections = {known[name.casefold()]: body for name, body in written.sections.items()}
        if sum(map(len, (self.sections | sections).values())) > MAX_SPEC_CHARACTERS:
            raise Refused(f"Nothing was written: a spec may have {MAX_SPEC_CHARACTERS:,} characters.")
        title = one_line(written.title)
        self._context.record(Drafted(title=title, sections=sections))
        self._title, self.sections = title or self._title, self.sections | sections
        return "Written."

    def _ask(self, asked: Questions) -> Refined:
        asked = self._context.masker.masked(asked)
        answered = {answer.question: answer.answer for answer in self._run.answers}
        texts = [question.text for question in asked.questions]
        refuse_if([f'Already answered: "{text}" {answered[text]}' for text in texts if text in answered])
        refuse_if([f"Asked twice: {text}" for text in duplicates(texts)])
        return Refined(heard=(), questions=asked.questions)

    def _finish(self, ready: Readiness) -> Refined:
        ready = self._context.masker.masked(ready)
        spec, source = self._spec(), self._target(ready)
        linked = self._links(ready, source)
        coverage = Coverage(self._run, spec, ready.coverage)
        refuse_if([*self._problems(spec), *coverage.problems()])
        draft = make_draft(self._context, self._cited_from(source, spec), source, ready.config)
        return Refined(
            heard=(), draft=draft.model_copy(update={"linked": linked, "coverage": coverage.shown()})
        )

    def _problems(self, spec: Spec) -> list[str]:
        lengths = partial(line_count, self._tree)
        return [*readiness.problems(spec, traced=True), *readiness.baseline_problems(spec, lengths)]

    def _target(self, ready: Readiness) -> Source:
        run = self._run
        if self._forest is None or (run.draft and not ready.repository):
            return run.source
        if ready.repository not in self._sources:
            raise Refused(
                f"Name the `repository` that this spec changes, out of: {', '.join(self._sources)}."
            )
        if run.approved and ready.repository != run.source.name:
            raise Refused(f"Work has begun in {run.source.name}. Put changes elsewhere in `linked`.")
        return self._sources[ready.repository]

    def _links(self, ready: Readiness, target: Source) -> tuple[Link, ...]:
        """The linked runs that approving this version would start."""
        run = self._run
        earlier = run.draft.linked if run.draft else ()
        started = [link for draft in run.approved for link in draft.linked if link.repository in run.linked]
        links = tuple(
            link for link in (earlier if ready.linked is None else ready.linked) if link not in started
        )
        names = [link.repository for link in links]
        if duplicates(names) or not set(names) <= self._sources.keys() - {target.name}:
            raise Refused("`linked` takes at most one entry for each of the run's other repositories.")
        advice = "which only a person can amend. Leave it out, and say under Non-Goals what it still needs."
        refuse_if(
            [f"{name} has its run {run.linked[name]}, {advice}" for name in names if name in run.linked]
        )
        return links

    def _cited_from(self, target: Source, spec: Spec) -> Spec:
        """Later stages see only the target, so its citations start from its own root."""
        if self._forest is None:
            return spec
        baseline = re.sub(rf"`{re.escape(target.name)}/(?=[^`]+:\d)", "`", spec.sections[BASELINE])
        return spec.model_copy(update={"sections": spec.sections | {BASELINE: baseline}})

    def _spec(self) -> Spec:
        decisions = "\n".join(filter(None, [self.sections.get(DECISIONS), self._decisions()]))
        sections = {OPEN_ITEMS: "None", **self.sections} | ({DECISIONS: decisions} if decisions else {})
        return build_spec(self._title, sections)

    def _decisions(self) -> str:
        return bullets(f"{each.question} → {each.answer} ({each.by})" for each in self._run.answers)
