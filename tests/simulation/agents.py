"""What agents and checks hand back. While the dice are loaded, each misbehaves in every way that it can."""

from darkfactory.core import facts
from darkfactory.core.acceptance import uat_objections
from darkfactory.core.checks import Check, Fault
from darkfactory.core.config import Config, Uat
from darkfactory.core.drafts import Draft
from darkfactory.core.results import (
    Finding,
    Plan,
    Proposal,
    Question,
    Review,
    Scenario,
    Scenarios,
    Task,
    Work,
)
from darkfactory.core.script import Played, Script, Step
from tests.core.sample_spec import BODIES, spec_with

CRITERIA = "Acceptance Criteria"
SPECS = [
    spec_with({CRITERIA: BODIES[CRITERIA].replace("I see it", word)}) for word in ("I see it", "it is first")
]
CONFIGS = [Config(checks=("test",), uat=Uat(start="serve")), Config(checks=("test",))]
QUESTION = Question(text="Which?", options=("This", "That"), recommended="This")
SCRIPT = Script(steps=(Step(do="goto", path="/"), Step(do="expect_text", text="Archive")))
GREEN, RED = Check(command="test", verdict="passed"), Check(command="test", verdict="failed", exit_code=1)
MENDABLE, UNMENDABLE = Fault(text="It fails."), Fault(text="It cannot run.", for_person=True)
MAJOR = (Finding(severity="major", path="a.py", message="Wrong."),)


def heard(action):
    return tuple(note.id for note in action.notes)


class Agents:
    """Each method is named after the action that it answers."""

    def __init__(self, dice, repository):
        self.dice, self.repository = dice, repository
        self.blamed = set()
        """The commits in which something was found that their author could have avoided."""

    def refine(self, run, action):
        if self.dice.bad(0.3):
            return facts.Refined(heard=heard(action), questions=(QUESTION,))
        config, origin = CONFIGS[self.dice.bad(0.2)], "agent" if self.dice.bad(0.2) else "repository"
        draft = Draft(spec=self.dice.choice(SPECS), source=run.source, config=config, config_origin=origin)
        return facts.Refined(heard=heard(action), draft=draft)

    def run_baseline(self, run, _):
        if self.dice.bad(0.05):
            return facts.Baselined(broken=RED)
        application = (RED if self.dice.bad(0.1) else GREEN) if run.config.uat else None
        return facts.Baselined(checks=(RED if self.dice.bad(0.1) else GREEN,), application=application)

    def make_plan(self, _, action):
        if self.dice.bad(0.1):
            return facts.Planned(heard=heard(action), plan=Plan(tasks=(), blocked_reason="Impossible."))
        keys = ["first", "second"][: self.dice.randint(1, 2)]
        tasks = tuple(Task(key=key, title=key, goal=key, criteria=("AC-1", "AC-2")) for key in keys)
        return facts.Planned(heard=heard(action), plan=Plan(tasks=tasks))

    def write_scenarios(self, _, action):
        groups = [(name,) for name in action.criteria] if self.dice.bad(0.5) else [action.criteria]
        story = {"key": "story", "kind": "new", "given": "a", "when": "b", "then": "c"}
        written = Scenarios(scenarios=tuple(Scenario(criteria=group, **story) for group in groups))
        return facts.ScenariosWritten(written=written)

    def code(self, run, action):
        task, bad = run.task(action.task), self.dice.bad
        work, head = Work(summary="Done.", proposals=(Proposal(title="More"),) * bad(0.2)), None
        failed = [each.id for each in uat_objections(run) if each.id in run.scenarios and task.kind == "fix"]
        if failed and bad(0.5):
            work = Work(
                summary="No.", blocked_reason="It is wrong.", disputes=failed[: self.dice.randint(1, 2)]
            )
        elif bad(0.1):
            work = Work(summary="No.", blocked_reason="I cannot.")
        elif task.last and task.last.author == "agent" and bad(0.3):
            head = task.head
        elif task.kind != "docs":
            head = self.repository.commit(*task.parents)
        elif len(task.parents) > 1 or bad(0.5):
            head = self.repository.commit(*task.parents, product=self.repository.product(task.head))
        return facts.Coded(task=task.key, heard=heard(action), work=work, head=head)

    def _faults(self, head, chance):
        if self.dice.bad(chance):
            self.blamed.add(head)
            return (MENDABLE,)
        return (UNMENDABLE,) * self.dice.bad(chance / 3)

    def gate(self, _, action):
        faults = self._faults(action.head, 0.3)
        return facts.Gated(
            task=action.task,
            head=action.head,
            faults=faults,
            checks=(RED if faults else GREEN,),
            skipped=("slow",) * self.dice.bad(0.15),
            weakened=(),
            protected={".gitlab-ci.yml": action.head} if self.dice.bad(0.1) else {},
            protected_diff="",
            product=self.repository.product(action.head),
            size="1 file changed",
        )

    def check_all(self, _, action):
        return facts.CheckedAll(head=action.head, faults=self._faults(action.head, 0.4), checks=(GREEN,))

    def await_pipeline(self, _, action):
        return facts.PipelineRan(
            task=action.task, head=action.head, id=1, faults=self._faults(action.head, 0.2)
        )

    def judge(self, _, action):
        review = Review(verdict="pass", findings=())
        if self.dice.bad(0.15):
            self.blamed.add(action.head)
            review = Review(verdict=self.dice.choice(["pass", "fail"]), findings=MAJOR)
        return facts.Reviewed(task=action.task, head=action.head, role=action.role, review=review)

    def _play(self):
        return Played(passed=False, lost=self.dice.bad(0.5)) if self.dice.bad(0.35) else Played(passed=True)

    def write_script(self, _, action):
        place = {"scenario": action.scenario, "product": action.product}
        if self.dice.bad(0.07):
            return facts.AppDown(product=action.product, check=RED)
        if self.dice.bad(0.07):
            return facts.Untestable(lacking="An administrator.", **place)
        on_base = "passed" if self.dice.bad(0.1) else "failed"
        return facts.Scripted(script=SCRIPT, defect="", on_base=on_base, played=self._play(), **place)

    def replay(self, _, action):
        if self.dice.bad(0.07):
            return facts.AppDown(product=action.product, check=RED)
        return facts.Replayed(product=action.product, played={key: self._play() for key in action.scenarios})
