"""The scheduled flow that starts runs from labelled GitLab issues."""

from prefect import flow
from prefect.client.orchestration import get_client

from darkfactory.actions.home import Home
from darkfactory.actions.labelled import pick_up_issues
from darkfactory.actions.settings import Operator
from darkfactory.actions.team import check_worker
from darkfactory.blocks.settings import load_operator
from darkfactory.flows import flow_runs
from darkfactory.flows.bulletin import tell


@flow(name="intake", flow_run_name="intake", persist_result=False)
def intake() -> None:
    """Starts a run for each open issue with the label, in the projects and groups that the policy watches."""
    home, operator = Home(), load_operator()
    check_worker(home)
    home.adopt(operator)
    for line in pick_up_issues(home, operator.policy.gitlab):
        tell(line)


def schedule_intake(operator: Operator) -> None:
    """Only while there is something to watch, so that empty flow runs do not fill the UI."""
    wanted = bool(operator.policy.gitlab.watch and operator.gitlab.token)
    with get_client(sync_client=True) as client:
        deployment = flow_runs.deployment(client, "intake")
        for schedule in deployment.schedules:
            if schedule.active != wanted and not deployment.paused:
                client.update_deployment_schedule(deployment.id, schedule.id, active=wanted)
