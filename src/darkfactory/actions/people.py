"""Recording what people decide. The command line and the forms both end here; the first to commit wins."""

from darkfactory.actions.checkpoints import catch_up
from darkfactory.actions.home import Home
from darkfactory.core.decisions import check_decision, check_direction
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Decided, Directed
from darkfactory.core.reducer import is_landing


def decide(home: Home, run_id: str, decision: Decided) -> None:
    run = home.ledger.snapshot(run_id)
    check_decision(run, decision)
    decision = home.masker.masked(decision)
    if decision.commit:
        catch_up(home, run)
        # A branch may move before the run gets to it. The decision is about where it stands now.
        forge = home.forge(run.source.repo)
        commit = forge.fetch_commit(decision.commit)
        if forge.clone.git.attempt("merge-base", commit, run.head).returncode:
            raise InputError(f"{commit[:12]} shares no history with this run. Build on {run.source.branch}.")
        decision = decision.model_copy(update={"commit": commit})
    home.ledger.append(run_id, decision, check=lambda latest: check_decision(latest, decision))


def direct(home: Home, run_id: str, direction: Directed) -> None:
    direction = home.masker.masked(direction)
    if direction.verb == "retry":
        from darkfactory.ledger.holds import hasten_probe  # slow to import, and help needs no ledger

        hasten_probe(home.ledger.database, home.ledger.row(run_id).held_on)
    home.ledger.append(
        run_id, direction, check=lambda run: check_direction(run, direction, landing=is_landing(run))
    )
