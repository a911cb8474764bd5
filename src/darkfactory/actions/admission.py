"""The first step of a run, and the start of the runs that are linked to it."""

from contextlib import suppress
from functools import partial

from darkfactory.actions.context import Context
from darkfactory.actions.drafts import make_draft
from darkfactory.actions.home import Home
from darkfactory.actions.operator_checks import check_operator, priced
from darkfactory.actions.repositories import line_count, open_source
from darkfactory.core import readiness
from darkfactory.core.actions import Admit, StartLinked
from darkfactory.core.drafts import Draft
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Admitted, Linked, Requested
from darkfactory.core.sources import Source


def admit(context: Context, _: Admit) -> Admitted:
    check_operator(context.operator)
    policy, merge_token = priced(context.operator.policy), context.operator.gitlab.merge_token is not None
    for source in context.run.requested.sources:
        if policy.gitlab.approvers_of(source.repo, source.project) and not context.run.issue:
            raise InputError(
                f"{source.name} needs approval in GitLab, so start its runs from an issue there."
            )
    return Admitted(policy=policy, merge_token=merge_token, draft=_own_draft(context))


def _own_draft(context: Context) -> Draft | None:
    """The person's own spec, if it can go to approval as it stands."""
    run, spec = context.run, context.run.requested.spec
    # A spec that came with a request, or with a choice of repositories, still needs the agent.
    alone = len(run.requested.sources) == 1 and not run.requested.request and not run.inbox
    if not spec or not alone or run.draft or readiness.problems(spec, traced=False):
        return None
    citations = readiness.checked_citations(spec, partial(line_count, open_source(context.home, run.source)))
    stale = [
        f"The baseline cites {span}, which the base commit lacks." for span in citations if citations[span]
    ]
    return make_draft(context, spec, run.source).model_copy(update={"notices": tuple(stale)})


def start_linked(context: Context, _: StartLinked) -> Linked:
    run, started = context.run, {}
    numbered = {source.name: (number, source) for number, source in enumerate(run.requested.sources, 1)}
    for link in run.spec_draft.linked:
        number, source = numbered[link.repository]
        requested = Requested(
            request=link.request,
            issue=run.issue,
            background=f"This belongs with an approved change to {run.source.name}:\n\n{run.spec.markdown}",
            sources=(_current(context.home, source),),
            urgency=run.requested.urgency,
            parent=run.id,
        )
        started[link.repository] = f"{run.id}-{number}"
        context.home.ledger.create(started[link.repository], requested)
    return Linked(runs=started)


def _current(home: Home, source: Source) -> Source:
    # Trouble with that repository is for its own run to report; it must not hold up this one.
    with suppress(InputError, Failure):
        return source.model_copy(update={"commit": home.forge(source.repo).resolve(source.branch).commit})
    return source
