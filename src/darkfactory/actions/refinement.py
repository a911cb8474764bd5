"""The requirements agent, and the checks that its spec must pass."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from darkfactory.actions.briefs import brief, surroundings
from darkfactory.actions.context import Context
from darkfactory.actions.intake import repository_config
from darkfactory.actions.repositories import Forest, open_source
from darkfactory.agents.loop import Job
from darkfactory.agents.reading import Tree, lines_of, reading_tools, relative
from darkfactory.agents.tools import Refused, Tool, refuse_if
from darkfactory.core import readiness
from darkfactory.core.actions import Refine
from darkfactory.core.config import Config
from darkfactory.core.contract import Contract, Text
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Draft, Drafted, Link, Refined, Said, Source
from darkfactory.core.installers import conventional_config
from darkfactory.core.markup import bullets, clip
from darkfactory.core.outline import outline
from darkfactory.core.results import Question, duplicates
from darkfactory.core.spec import DECISIONS, OPEN_ITEMS, SECTIONS, Spec
from darkfactory.core.spec_reader import build_spec

MAX_SPEC_CHARACTERS = 200_000
MAX_QUESTIONS = 8
_SEVERAL = (
    "The most relevant first: {names}. Every path, in tools and citations, starts with one of these names. "
    "Below are the guides and files of {first}. Read the CLAUDE.md and AGENTS.md files of any other that you "
    "use, and its darkfactory.toml if it has one."
)


class Commentary(Contract):
    text: Text


class Sections(Contract):
    title: str = ""
    """The spec's title. Needed once."""
    sections: dict[str, str]
    """Markdown bodies by section name, without the heading. Each replaces that whole section."""


class Questions(Contract):
    questions: tuple[Question, ...] = Field(min_length=1, max_length=MAX_QUESTIONS)


class Readiness(Contract):
    config: Config | None = None
    """Only if the repository has none."""
    coverage: dict[str, Text] = Field(default_factory=dict)
    """Only for a supplied document: each of its listed parts, and where it went or why it did not."""
    repository: str = ""
    """Only with several repositories: the one that this spec changes."""
    linked: tuple[Link, ...] = ()
    """Changes that the request needs in other repositories. Each gets its own spec."""


def refine(context: Context, action: Refine) -> Refined:
    desk = _Desk(context)
    job = Job("requirements", desk.brief, desk.tools(), action.notes, lambda: desk.sections)
    heard = tuple(note.id for note in action.notes)
    return context.consult(job, Refined).model_copy(update={"heard": heard})


def make_draft(context: Context, spec: Spec, source: Source, proposed: Config | None = None) -> Draft:
    run, forge = context.run, context.home.forge(source.repo)
    if problem := forge.unsupported(source.commit):
        raise InputError(problem)
    tree = open_source(context.home, source)
    if run.requested.config:
        return Draft(spec=spec, source=source, config=run.requested.config, config_origin="option")
    if own := repository_config(forge, source.commit):
        return Draft(spec=spec, source=source, config=own, config_origin="repository")
    if proposed:
        return Draft(spec=spec, source=source, config=proposed, config_origin="agent")
    if run.draft and run.draft.source.repo == source.repo:
        return Draft(spec=spec, source=source, config=run.config, config_origin=run.draft.config_origin)
    usual = conventional_config(tree.files(), lambda path: tree.read(path) or b"")
    return Draft(spec=spec, source=source, config=usual, config_origin="convention")


class _Desk:
    """The spec as it is being written, and the tools that write it."""

    def __init__(self, context: Context) -> None:
        self._context, run = context, context.run
        self._title, self.sections = run.title, dict(run.sections)
        self._sources = [
            run.source if each.repo == run.source.repo else each for each in run.requested.sources
        ]
        self._first = open_source(context.home, run.source)
        self._tree: Tree = Forest(context.home, self._sources) if len(self._sources) > 1 else self._first
        self._parts = outline(run.requested.document)

    def brief(self) -> str:
        requested, several = self._context.run.requested, len(self._sources) > 1
        names = ", ".join(source.name for source in self._sources)
        spec = self._spec() if self.sections else None
        return brief(
            request=requested.request,
            document=requested.document,
            document_parts=json.dumps(self._parts, ensure_ascii=False) if self._parts else "",
            draft=spec.markdown if spec else "",
            draft_problems="\n".join(readiness.problems(spec, traced=True)) if spec else "",
            decisions="" if spec else self._decisions(),
            repositories=_SEVERAL.format(names=names, first=self._context.run.source.name) * several,
            **surroundings(self._first, self._first),
            configuration=self._configuration(),
        )

    def _configuration(self) -> str:
        run = self._context.run
        fixed = run.requested.config or repository_config(self._context.forge, run.source.commit)
        if fixed:
            return f"Fixed for this run:\n{fixed.toml}"
        return (
            f"Proposed so far:\n{run.config.toml}" if run.draft else "The repository has none: propose one."
        )

    def tools(self) -> list[Tool[Any]]:
        return [
            *reading_tools(self._tree),
            Tool("emit_commentary", "Shows a line in the run's log.", Commentary, self._comment),
            Tool("emit_document_section", "Writes sections of the spec.", Sections, self._write),
            Tool("emit_questions", "Asks a person, and ends your turn.", Questions, self._ask, final=True),
            Tool("emit_readiness", "Sends the spec for approval.", Readiness, self._finish, final=True),
        ]

    def _comment(self, said: Commentary) -> str:
        self._context.record(Said(text=clip(self._context.masker.mask(said.text), 2000)))
        return "Shown."

    def _write(self, written: Sections) -> str:
        known = {name.casefold(): name for name in (*SECTIONS, *self.sections) if name != DECISIONS}
        if unknown := [name for name in written.sections if name.casefold() not in known]:
            raise Refused(
                f"Nothing was written. No section {', '.join(unknown)}: use {', '.join(known.values())}."
            )
        mask = self._context.masker.mask
        sections = {known[name.casefold()]: mask(body) for name, body in written.sections.items()}
        if sum(map(len, (self.sections | sections).values())) > MAX_SPEC_CHARACTERS:
            raise Refused(f"Nothing was written: a spec may have {MAX_SPEC_CHARACTERS:,} characters.")
        self._context.record(Drafted(title=mask(written.title[:200]), sections=sections))
        self._title, self.sections = mask(written.title[:200]) or self._title, self.sections | sections
        return "Written."

    def _ask(self, asked: Questions) -> Refined:
        answered = {answer.question: answer.answer for answer in self._context.run.answers}
        texts = [question.text for question in asked.questions]
        refuse_if([f'Already answered: "{text}" {answered[text]}' for text in texts if text in answered])
        refuse_if([f"Asked twice: {text}" for text in duplicates(texts)])
        return Refined(heard=(), questions=asked.questions)

    def _finish(self, ready: Readiness) -> Refined:
        spec, source = self._spec(), self._target(ready)
        problems = [
            *readiness.problems(spec, traced=True),
            *readiness.baseline_problems(spec, self._line_count),
        ]
        if missing := [part for part in self._parts if part not in ready.coverage]:
            problems.append(f"In `coverage`, account for these parts of the document: {json.dumps(missing)}")
        refuse_if(problems)
        draft = make_draft(self._context, spec, source, ready.config)
        coverage: Mapping[str, str] = {part: ready.coverage[part] for part in self._parts}
        return Refined(
            heard=(), draft=draft.model_copy(update={"linked": ready.linked, "coverage": coverage})
        )

    def _target(self, ready: Readiness) -> Source:
        run = self._context.run
        sources = {source.name: source for source in self._sources}
        name = ready.repository if len(sources) > 1 else run.source.name
        if name not in sources:
            raise Refused(f"Name the `repository` that this spec changes, out of: {', '.join(sources)}.")
        if run.approved and name != run.source.name:
            raise Refused(f"Work has begun in {run.source.name}. Put changes elsewhere in `linked`.")
        linked = [link.repository for link in ready.linked]
        if duplicates(linked) or not set(linked) <= sources.keys() - {name}:
            raise Refused("`linked` takes at most one entry for each of the run's other repositories.")
        return sources[name]

    def _spec(self) -> Spec:
        decisions = "\n".join(filter(None, [self.sections.get(DECISIONS), self._decisions()]))
        sections = {OPEN_ITEMS: "None", **self.sections} | ({DECISIONS: decisions} if decisions else {})
        given = self._context.run.requested.spec
        return build_spec(self._title, sections).model_copy(
            update={"preamble": given.preamble if given else ""}
        )

    def _decisions(self) -> str:
        return bullets(f"{each.question} → {each.answer} ({each.by})" for each in self._context.run.answers)

    def _line_count(self, path: str) -> int | None:
        try:
            content = self._tree.read(relative(path))
        except Refused:
            return None
        return None if content is None else len(lines_of(content))
