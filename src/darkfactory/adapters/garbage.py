"""Python's collector, set for processes that import large libraries."""

import gc


def collect_rarely() -> None:
    """At its usual pace it searches the growing heap so often that imports take a quarter longer."""
    gc.set_threshold(100_000)
