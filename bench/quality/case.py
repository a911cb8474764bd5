"""A small repository, a request, tests that no agent sees, and bugs to plant in a right answer."""

import tomllib
from pathlib import Path

from darkfactory.core.contract import Contract
from tests.support.repos import write
from tests.support.sandboxes import sandbox_in

CHECK = "python3 -m unittest"


class Bug(Contract):
    name: str
    path: str
    old: str
    new: str


class Case(Contract):
    name: str
    request: str
    files: dict[str, str]
    hidden: str
    solution: dict[str, str]
    """What a right answer appends to each file."""
    bugs: tuple[Bug, ...]
    """Each passes the solution's own tests, and fails the hidden ones."""

    @property
    def repository(self) -> dict[str, str]:
        return self.files | {"darkfactory.toml": f'checks = ["{CHECK}"]\n', "README.md": f"# {self.name}\n"}

    def solved(self, bug: Bug | None = None) -> dict[str, str]:
        files = {path: self.files[path] + added for path, added in self.solution.items()}
        return files | ({bug.path: files[bug.path].replace(bug.old, bug.new)} if bug else {})

    def passes_hidden_tests(self, folder: Path) -> bool:
        """Of the code in `folder/tree`. A model wrote it, so they run in the sandbox."""
        (folder / "tree/test_hidden.py").unlink(missing_ok=True)  # it might be a link to elsewhere
        write(folder / "tree", {"test_hidden.py": self.hidden})
        with sandbox_in(folder) as sandbox:
            outcome = sandbox.run(f"{CHECK} test_hidden", timeout=120)
        return outcome.ok and outcome.output.rstrip().endswith("\nOK")


CASES = {
    path.stem: Case(name=path.stem, **tomllib.loads(path.read_text()))
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml"))
}
