"""How soon the everyday commands answer."""

import sys
from collections.abc import Iterator

from bench.figures import Figure
from bench.lab import Lab, median_ms, output_of


def commands(lab: Lab) -> Iterator[Figure]:
    job = lab.factory.job().start()
    job.suspended("spec")
    env = lab.factory.env | {"PREFECT_HOME": str(lab.folder / "prefect")}
    reference = (
        "`import prefect`",
        median_ms(lambda: output_of(sys.executable, "-c", "import prefect", env=env)),
    )
    for command in ("--help", "status"):
        yield Figure(f"`darkfactory {command}`", lab.command_ms(command), "ms", reference, 0.25)
    lab.cancel(job)
