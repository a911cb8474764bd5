"""Checking a run's record."""

from dataclasses import asdict

import typer

from darkfactory.actions.home import Home
from darkfactory.cli.terminal import AsJson, RunId, print_json, say


def verify(run_id: RunId, as_json: AsJson = False) -> None:
    """Check a run's chain of receipts, their export, and the invariants. Exits with 1 on a fault."""
    from darkfactory.actions import verifying  # slow to import, and help needs no ledger

    home = Home()
    found = verifying.verify(home, home.ledger.find(run_id))
    if as_json:
        print_json(asdict(found))
    else:
        for flaw in found.faults:
            place = f", fact {flaw.fact}" if flaw.fact else ""
            check = f"Invariant {flaw.invariant}" if flaw.invariant else flaw.check.capitalize()
            say(f"{check}{place}: {flaw.message}")
        verdict = "is sound" if found.ok else "is NOT sound"
        say(f"The record of run {found.id} {verdict}: {found.receipts} receipts, ending in {found.head}.")
        for location, count in found.exports.items():
            say(f"{count} of them match the export in {location}.")
        if not found.exports:
            say("No export was compared, so a rewrite of the whole record would not show.")
    raise typer.Exit(0 if found.ok else 1)
