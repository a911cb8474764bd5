"""The nightly flow: the sweep, and the cleaning that is too slow for it."""

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.housekeeping import prune
from darkfactory.actions.rounds import Rounds
from darkfactory.actions.settings import Home
from darkfactory.blocks.settings import load_operator
from darkfactory.core.markup import bullets, inert
from darkfactory.flows.bulletin import tell
from darkfactory.flows.sweep import sweep


@flow(name="reconcile", flow_run_name="reconcile", persist_result=False)
def reconcile() -> None:
    """Repairs and wakes runs, and removes caches that nothing has used for two weeks."""
    done = reconcile_fully(Home())
    for line in done:
        tell(line)
    create_markdown_artifact(inert(bullets(done)), key="reconcile", description="What reconcile did")


def reconcile_fully(home: Home) -> list[str]:
    home.connect(load_operator().gitlab)
    done = [*export_backlog(home), *Rounds(home).go(), *sweep(home)]
    return [*done, f"Unused cache entries removed: {prune(home)}."]
