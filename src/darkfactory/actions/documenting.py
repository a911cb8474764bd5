"""What the documenter and its reviewers are told, and what is asked of the guides."""

from collections.abc import Collection, Iterator
from functools import partial

from darkfactory.actions.briefs import brief, preload, surroundings
from darkfactory.actions.context import Context
from darkfactory.actions.desk import Desk
from darkfactory.agents.reading import CommitTree
from darkfactory.core import guides
from darkfactory.core.claims import verified
from darkfactory.core.facts import Gated
from darkfactory.core.markup import clip
from darkfactory.core.patterns import matching
from darkfactory.core.snapshot import TaskState
from darkfactory.core.spec import BASELINE, OPEN_ITEMS
from darkfactory.core.suite_cases import language_of

_TESTS = ("test/", "tests/", "__tests__/", "__snapshots__/", "testdata/", "conftest.py")
_LOCKS = ("*.lock", "*-lock.*", "go.sum")
_BUILDERS = (
    "mkdocs.y*ml",
    "**/doc*/**/conf.py",
    "docusaurus.config.*",
    "book.toml",
    "**/.vitepress/config.*",
)
_SHORT_DIFF = 12_000
_NO_GUIDE = (
    "The repository has no guide for coding agents. Write a short CLAUDE.md at its root "
    "(AGENTS.md, if git ignores that)."
)


def product_diff(context: Context, task: TaskState) -> str:
    """The run's change, less the tests, lock files and documentation."""
    run, clone = context.run, context.clone
    paths = clone.changed_paths(run.source.commit, task.base)
    aside = {*matching([*_TESTS, *_LOCKS], paths), *guides.documentation(run.config, paths)}
    # Some languages keep their tests inside the product's own files.
    shown = [path for path in paths if path not in aside and (path.endswith(".rs") or not language_of(path))]
    return clone.diff(run.source.commit, task.base, *shown) if shown else ""


def product_change(context: Context, task: TaskState) -> str:
    run = context.run
    done = [
        f"- {each.task.title}: {clip(last.work.summary, 1500)}"
        for each, last in run.integrated
        if each.kind not in ("docs", "update")
    ]
    files = clip(context.clone.diffstat(run.source.commit, task.base), 4000)
    return "\n".join(["As its coder describes it:", *done, "", files])


def documenter_brief(desk: Desk, diff: str) -> str:
    context, run, task = desk.context, desk.context.run, desk.task
    files = desk.tree.files()
    changed = context.clone.changed_paths(run.source.commit, task.head)
    # A guide that has not changed is in the brief already.
    shown = set(guides.guides_among(files)).difference(changed)
    pages = [path for path in guides.documentation(run.config, files) if path not in shown]
    gate = run.last_gate
    return brief(
        spec=run.spec.markdown_without(OPEN_ITEMS, BASELINE, "UAT"),
        **surroundings(CommitTree(context.clone, run.source.commit), desk.tree, changed),
        product_change=product_change(context, task),
        diff_without_tests=diff,
        repository="\n".join(_repository_facts(context, task.head, files)),
        already_wrong="\n".join(c.report for c in (gate.claims if gate else ()) if c.verdict == "failed"),
        documentation=preload(desk.tree, sorted(pages, key=lambda path: (path.count("/"), path))),
    )


def _changeable(context: Context, files: Collection[str]) -> str:
    extras = [pattern for pattern in guides.RULES_AND_SKILLS if matching([pattern], files)]
    return " ".join([*guides.GUIDES, *extras, *context.run.config.docs])


def _repository_facts(context: Context, head: str, files: Collection[str]) -> Iterator[str]:
    config = context.run.config
    yield f"You may change: {_changeable(context, files)}"
    yield from (f"Setup, already done: {command}" for command in config.setup)
    yield from (f"Check, which the gate runs: {command}" for command in (*config.build, *config.checks))
    if given := [*config.services, *config.env]:
        yield f"Services and variables that commands get here, but a reader may not have: {', '.join(given)}"
    if config.uat and config.uat.start:
        yield f"Starts the application: {config.uat.start}"
    if builders := matching(_BUILDERS, files):
        yield f"The documentation has a build ({', '.join(builders)}). Run it, unless a check does."
    else:
        yield "No documentation build was found."
    if guides.lacks_guide(config, files):
        yield _NO_GUIDE
    elif not guides.guides_among(files):
        yield "The repository wants no CLAUDE.md or AGENTS.md."
    yield from guides.arrangement(files, context.clone.links(head), partial(context.clone.read_text, head))


def review_parts(context: Context, task: TaskState, gate: Gated) -> dict[str, str]:
    doubted = [clip(claim.report, 600) for claim in gate.claims if claim.verdict != "held"]
    diff = product_diff(context, task)
    return {
        "product_change": product_change(context, task),
        # A short one saves the turn that would read the code.
        "product_diff": diff if len(diff) <= _SHORT_DIFF else "",
        "documenter_may_change": _changeable(context, context.clone.files(task.head)),
        "verified": "\n".join(verified(gate.claims)),
        "not_verified": clip("\n".join(doubted), 12_000),
    }


def guide_problems(context: Context, task: TaskState, tree: str) -> list[str]:
    clone = context.clone
    files, links, old_links = clone.files(tree), clone.links(tree), clone.links(task.base)
    if guides.lacks_guide(context.run.config, files):
        return [_NO_GUIDE]
    if not guides.guides_among(clone.changed_paths(task.base, tree)):
        return []

    def texts(commit: str) -> dict[str, str]:
        found = guides.guides_among(clone.files(commit))
        return {path: clone.read_text(commit, path) for path in found if path not in links}

    cut = [path for path in guides.guides_among(old_links) if links.get(path) != old_links[path]]
    return [
        *(f"{path} must stay a symlink to {old_links[path]}. Restore it, and write there." for path in cut),
        *guides.repetitions(texts(task.base), texts(tree)),
    ]
