"""One run in a real factory, with a repository and a cast of its own."""

import re

from darkfactory.actions import people
from darkfactory.actions.intake import Submission, new_run_id, prepare
from darkfactory.core.facts import Decided
from tests.support.cast import SPEC, ready, text_in
from tests.support.waiting import eventually

FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")


def label_of(request):
    """Every role's first message holds the request or the spec, and so the job's label."""
    return re.search(r"job-\d+", text_in(request["messages"][0]))[0]


class Job:
    def __init__(self, factory, label, repo):
        self.factory, self.label, self.repo = factory, label, repo
        self.cast, self.ledger = factory.casts[label], factory.home.ledger
        self.request = f"Greet people by name, {label}"
        self.spec = SPEC.replace("Visitors are", f"For {label}, visitors are")
        self.id = None

    def start(self, *, specified=True, **submission):
        """As `run` does it. A run that is given its spec goes straight to approval."""
        request, spec = ("", self.spec) if specified else (self.request, None)
        self.id = new_run_id()
        asked = Submission(request, [str(self.repo)], spec=spec, **submission)
        self.ledger.create(self.id, prepare(self.factory.home, asked))
        return self

    def ready(self):
        """The requirements agent's last reply."""
        return ready({"Goal": f"For {self.label}, visitors are greeted by name."})

    def adopt(self, flow_run_id):
        """Find the run that a flow run has started."""
        rows = eventually(
            lambda: [row for row in self.ledger.rows() if row.flow_run_id == flow_run_id],
            lambda: self.factory.state(flow_run_id),
        )
        self.id = rows[0].id
        return self

    @property
    def run(self):
        return self.ledger.snapshot(self.id)

    @property
    def flow_run_id(self):
        return self.ledger.row(self.id).flow_run_id

    @property
    def state(self):
        """Of its flow run. Empty while it has none."""
        found = self.factory.request("GET", f"/flow_runs/{self.flow_run_id}")
        return found.json()["state"] if found.ok else {}

    def facts(self, kind):
        return [event.fact for event in self.run.events if isinstance(event.fact, kind)]

    def until(self, observe):
        return eventually(observe, lambda: f"{self.run.events[-3:]}\n{self.state}\n{self.factory.output}")

    def asking(self, topic):
        asking = self.until(lambda: self.run.asking)
        assert asking.topic == topic, asking.text
        return asking

    def suspended(self, topic):
        """Waits until the open asking has its form, and returns the form's schema."""
        asking = self.asking(topic)

        def form():
            if (state := self.state).get("type") != "PAUSED":
                return None
            key = state["state_details"]["run_input_keyset"]["schema"]
            stored = self.factory.request("GET", f"/flow_runs/{self.flow_run_id}/input/{key}")
            return stored.ok and asking.id in key and stored.json()

        return self.until(form)

    def description(self, topic):
        """The Markdown at the top of the open form."""
        self.suspended(topic)
        key = self.state["state_details"]["run_input_keyset"]["description"]
        path = f"/flow_runs/{self.flow_run_id}/input/{key}"
        return self.until(lambda: (stored := self.factory.request("GET", path)).ok and stored.json())

    def submit(self, topic, **fields):
        """Send the open form, as the UI does."""
        self.suspended(topic)
        reply = {"asking": self.run.asking.id, "name": "Sam"} | fields
        return self.factory.api(f"/flow_runs/{self.flow_run_id}/resume", {"run_input": reply})

    def decide(self, topic, choice="approve", **more):
        decision = Decided(asking=self.asking(topic).id, choice=choice, by="Pat", via="cli", **more)
        people.decide(self.factory.home, self.id, decision)
        return self

    def outcome(self):
        """Once the reconciler has cleaned up after it."""
        self.until(lambda: self.ledger.row(self.id).tidied)
        return self.run.outcome

    def finish(self):
        assert self.decide("merge").outcome() == "merged"

    def reaches(self, name):
        """Waits until its flow run is in the state of that name."""
        self.until(lambda: self.state.get("name") == name)

    def logs(self, text):
        self.until(lambda: text in self.factory.log(self.flow_run_id))

    def artifacts(self):
        """By name. Each is kept in one place, however often it changes."""
        found = self.factory.api("/artifacts/filter", {"artifacts": {"key": {"like_": self.id}}})
        named = {each["key"].removeprefix(f"{self.id}-"): each for each in found}
        assert len(named) == len(found)
        return named

    def task_runs(self):
        ids = [flow_run["id"] for flow_run in self.flow_runs()]
        return self.factory.api("/task_runs/filter", {"flow_runs": {"id": {"any_": ids}}})

    def is_at_rest(self):
        """Nothing of it shows in Prefect as still running."""
        return all(each["state_type"] in FINAL for each in self.flow_runs() + self.task_runs())

    def flow_runs(self):
        """Its flow runs and their subflows, oldest first."""
        query = {"flow_runs": {"name": {"like_": self.id}}, "sort": "EXPECTED_START_TIME_ASC"}
        return self.factory.api("/flow_runs/filter", query)

    def calls(self):
        """The model calls that were completed for it."""
        return [request for request in self.factory.server.completed if label_of(request) == self.label]
