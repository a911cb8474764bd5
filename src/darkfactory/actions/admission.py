"""The first step of a run, and the start of the runs that are linked to it."""

from darkfactory.actions.context import Context
from darkfactory.actions.intake import Submission, check_operator, prepare, priced
from darkfactory.actions.refinement import make_draft
from darkfactory.core import readiness
from darkfactory.core.actions import Admit, StartLinked
from darkfactory.core.facts import Admitted, Linked


def admit(context: Context, _: Admit) -> Admitted:
    check_operator(context.operator)
    run, spec = context.run, context.run.requested.spec
    policy = priced(context.operator.policy)
    # A spec that came with a request, or with a choice of repositories, still needs the agent.
    alone = len(run.requested.sources) == 1 and not run.requested.request
    if spec and alone and not run.draft and not run.inbox and not readiness.problems(spec, traced=False):
        return Admitted(policy=policy, draft=make_draft(context, spec, run.source))
    return Admitted(policy=policy)


def start_linked(context: Context, _: StartLinked) -> Linked:
    run, started = context.run, {}
    names = [source.name for source in run.requested.sources]
    for link in run.spec_draft.linked:
        source = run.requested.sources[names.index(link.repository)]
        started[link.repository] = f"{run.id}-{names.index(link.repository) + 1}"
        request = f"{link.request}\n\nThis belongs with an approved change to {run.source.name}:\n\n"
        submission = Submission(request + run.spec.markdown, [source.repo], source.branch, parent=run.id)
        context.home.ledger.create(started[link.repository], prepare(context.home, submission))
    return Linked(runs=started)
