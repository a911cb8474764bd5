"""The scheduled flow that starts runs from labelled GitLab issues."""

from prefect import flow

from darkfactory.actions.labelled import pick_up_issues
from darkfactory.actions.settings import Home
from darkfactory.blocks.settings import load_operator
from darkfactory.flows.bulletin import tell


@flow(name="intake", flow_run_name="intake", persist_result=False)
def intake() -> None:
    """Starts a run for each open issue with the label, in the projects and groups that the policy watches."""
    home, operator = Home(), load_operator()
    home.connect(operator.gitlab)
    for line in pick_up_issues(home, operator.policy.gitlab):
        tell(line)
