"""Each fact in a line, for the run's log and the terminal."""

from darkfactory.core import facts
from darkfactory.core.facts import Fact
from darkfactory.core.markup import printable


def narrate(fact: Fact) -> str:
    """Empty for a fact that is not worth a line."""
    return printable(_line(fact))


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:200]


def _line(fact: Fact) -> str:
    match fact:
        case facts.Started():
            return f"{fact.doing}…"
        case facts.Failed():
            later = " It will be tried again." if fact.cause in ("transient", "quota") else ""
            return f"Stopped ({fact.cause}): {_first_line(fact.message)}{later}"
        case facts.CreditRestored():
            return "The wait for model credit is over."
        case facts.Said():
            return fact.text
        case facts.Baselined():
            failing = ", ".join(check.command for check in fact.faults)
            return f"Failing on the base commit: {failing}" if failing else "The base commit is sound."
        case facts.Linked():
            return "Linked runs: " + ", ".join(f"{run} for {name}" for name, run in fact.runs.items())
        case facts.Planned() if fact.plan.tasks:
            return "\n".join(["The plan:", *(f"  {task.key}: {task.title}" for task in fact.plan.tasks)])
        case facts.ScenariosWritten():
            return f"Scenarios: {', '.join(each.key for each in fact.written.scenarios) or 'none'}"
        case facts.Opened():
            return f"New task: {fact.task.title}"
        case facts.Coded():
            return f"{fact.task}: {_first_line(fact.work.blocked_reason or fact.work.summary)}"
        case facts.Adopted():
            return f"{fact.task} continues from {fact.commit[:12]}."
        case facts.Gated():
            faults = [f"  {_first_line(fault.text)}" for fault in fact.faults]
            return "\n".join(
                [f"{fact.task} {'failed' if faults else 'passed'} the gate ({fact.size}).", *faults]
            )
        case facts.CheckedAll():
            faults = [f"  {_first_line(fault.text)}" for fault in fact.faults]
            return "\n".join([f"The remaining checks {'failed' if faults else 'passed'}.", *faults])
        case facts.Reviewed():
            verdict = f"The {fact.role.replace('_', ' ')} {'rejects' if fact.review.serious else 'passes'}"
            return "\n".join([f"{verdict} {fact.task}.", *(f"  {each}" for each in fact.review.findings)])
        case facts.Published() if fact.integrated:
            return f"{fact.task} is merged into the integration branch ({fact.head[:12]})."
        case facts.Scripted():
            ending = "passed." if fact.played.passed else f"failed: {fact.defect or fact.played.message}"
            return f"{fact.scenario} {ending}{' It is flaky.' * bool(fact.flaky)}"
        case facts.Untestable():
            return f"{fact.scenario} lacks test data: {_first_line(fact.lacking)}"
        case facts.PlayFailed():
            return f"A play of {fact.scenario} failed, which is no verdict yet."
        case facts.Replayed():
            failed = [key for key, played in fact.played.items() if not played.passed]
            flaky = f". Flaky: {', '.join(fact.flaky)}" if fact.flaky else ""
            return f"Replay {'failed' if failed else 'passed'}: {', '.join(failed or fact.played)}{flaky}"
        case facts.AppDown():
            return f"The application did not start: {fact.check.command}"
        case facts.BaseObserved() if fact.merged:
            return f"The base branch has moved to {fact.commit[:12]}."
        case facts.Landing() if fact.outcome == "landed":
            doubt = "" if fact.verified else " UNVERIFIED: the landed tree differs from the approved one."
            return f"Merged as {fact.detail[:12]}{f' by {fact.by}' * bool(fact.by)}.{doubt}"
        case facts.PipelineRan() if fact.id:
            return f"The pipeline {'failed' if fact.faults else 'passed'}: {fact.url}"
        case facts.PipelineRan():
            return f"The project starts no pipeline for {fact.head[:12]}."
        case facts.Published() if fact.request:
            return f"{fact.task} is in {fact.request.url}"
        case facts.Restored():
            return f"{fact.ref} had been deleted, and was made again at {fact.head[:12]}."
        case facts.Shifted():
            return "A branch has moved, so the change is checked again."
        case facts.Intruded():
            return f"Someone pushed {fact.commit[:12]} to the integration branch. It is reviewed like a task."
        case facts.Asked():
            return f"Waiting for a person: {fact.title}"
        case facts.Decided():
            return f"{fact.by} decided: {fact.choice}. {_first_line(fact.text)}".strip()
        case facts.Directed():
            return f"{fact.by} said: {fact.verb}. {_first_line(fact.text)}".strip()
    return ""
