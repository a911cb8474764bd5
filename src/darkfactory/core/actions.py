"""What the reducer can ask for. An action's fields are its inputs, and so its identity."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from darkfactory.core.facts import Asked, Opened
from darkfactory.core.policy import Reviewer
from darkfactory.core.snapshot import Note

Stage = Literal["refine", "plan", "implement", "review", "accept", "document", "hand_off"]


@dataclass(frozen=True)
class Action:
    doing: ClassVar[str]
    """What to tell people, with the fields in braces."""
    costly: ClassVar[bool] = False
    """Its result is persisted, and dropped if it is no longer wanted. Other results report an effect."""

    def describe(self) -> str:
        return self.doing.format_map(
            {name: str(value).replace("_", " ") for name, value in vars(self).items()}
        )


@dataclass(frozen=True)
class Record(Action):
    """A conclusion of the reducer's own, which only has to be written down."""

    doing = "Recording"
    fact: Asked | Opened


@dataclass(frozen=True)
class Admit(Action):
    doing = "Checking the model, the sandbox and the repository"


@dataclass(frozen=True)
class Refine(Action):
    doing, costly = "Reading the code and writing the spec", True
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class RunBaseline(Action):
    doing, costly = "Running the checks on the base commit", True
    commit: str


@dataclass(frozen=True)
class StartLinked(Action):
    doing = "Starting the linked runs"


@dataclass(frozen=True)
class MakePlan(Action):
    doing, costly = "Planning the tasks", True
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class WriteScenarios(Action):
    doing, costly = "Writing acceptance scenarios from the spec alone", True
    criteria: tuple[str, ...]


@dataclass(frozen=True)
class Code(Action):
    doing, costly = "Working on {task}", True
    task: str
    submission: int
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Adopt(Action):
    doing = "Taking {revision} into {task}"
    task: str
    revision: str


@dataclass(frozen=True)
class Gate(Action):
    doing, costly = "Running the checks on {task}", True
    task: str
    head: str


@dataclass(frozen=True)
class CheckAll(Action):
    doing, costly = "Running the remaining checks", True
    head: str
    commands: tuple[str, ...]


@dataclass(frozen=True)
class Publish(Action):
    doing = "Publishing {task}"
    task: str
    head: str


@dataclass(frozen=True)
class Judge(Action):
    doing, costly = "The {role} is reading {task}", True
    task: str
    head: str
    role: Reviewer


@dataclass(frozen=True)
class Integrate(Action):
    doing = "Merging {task} into the integration branch"
    task: str
    head: str


@dataclass(frozen=True)
class Shelve(Action):
    doing = "Saving the superseded task {task}"
    task: str


@dataclass(frozen=True)
class WriteScript(Action):
    doing, costly = "Testing the scenario {scenario}", True
    scenario: str
    product: str


@dataclass(frozen=True)
class Replay(Action):
    doing, costly = "Replaying the acceptance scripts", True
    scenarios: tuple[str, ...]
    product: str


@dataclass(frozen=True)
class ObserveBase(Action):
    doing = "Looking at the base branch"


@dataclass(frozen=True)
class Land(Action):
    doing = "Merging into the base branch"
    head: str
    base: str


@dataclass(frozen=True)
class AwaitPipeline(Action):
    doing, costly = "Waiting for the pipeline", True
    task: str
    """Empty for the final merge request."""
    head: str


@dataclass(frozen=True)
class Post(Action):
    doing = "Posting to GitLab ({kind})"
    kind: Literal["final", "verdicts", "asking", "progress"]
    subject: str
    text: str = ""

    @property
    def key(self) -> str:
        return self.kind if self.kind == "final" else f"{self.kind} {self.subject}"


@dataclass(frozen=True)
class Step:
    """One try of an action."""

    action: Action
    slot: str
    key: str
    guidance: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Agenda:
    stage: Stage
    steps: tuple[Step, ...] = ()
    """May run side by side."""
    wake_at: float | None = None
    """With no steps: when to look again. None means only when a fact arrives."""
    out_of_quota: bool = False

    def wants(self, key: str) -> bool:
        return any(step.key == key for step in self.steps)
