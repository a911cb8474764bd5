"""What the requests that are sent would cost."""

import time
from collections.abc import Iterator

from bench.billing import bill, cents
from bench.figures import Figure
from bench.lab import SHORT, Lab, require
from bench.peers import MINI, OPENHANDS, turn
from bench.samples import module, with_criteria
from darkfactory.adapters.model.request import encode
from darkfactory.core.facts import Replayed
from darkfactory.core.pricing import Usage
from tests.support.cast import call, plan, review, submit, task
from tests.support.repos import commit
from tests.support.world import SERVED

WAIT_SECONDS = 2


def cost(lab: Lab) -> Iterator[Figure]:
    sent = {name: [each.request for each in exchanges] for name, exchanges in lab.echoes.items()}
    size = {name: len(encode([first["system"], first["tools"]])) / 1000 for name, (first, *_) in sent.items()}
    reference = OPENHANDS.name, size[OPENHANDS.name]
    yield Figure("Coder's system prompt and tools", size["ours"], "KB", reference, most=8)

    bills = {name: bill(requests) for name, requests in sent.items()}
    for count, peer, target in ((SHORT, OPENHANDS, 0.5), (SHORT, MINI, 1), (500, MINI, None)):
        ours, theirs = (cents(bills[name][: count + 1]) for name in ("ours", peer.name))
        yield Figure(f"Input cost of {count} steps", ours, "cents", (peer.name, theirs), target)
    for count in (SHORT, 500):
        ours, theirs = (_percent_read(bills[name][: count + 1]) for name in ("ours", MINI.name))
        yield Figure(f"Input read from cache, {count} steps", ours, "%", (MINI.name, theirs), least=90)


def _percent_read(usages: list[Usage]) -> float:
    return 100 * sum(each.cache_read for each in usages) / sum(each.all_input for each in usages)


def rework(lab: Lab) -> Iterator[Figure]:
    """The same small fix is made twice: as rework, and by the next task's coder, who starts afresh."""

    def edits(*numbers: int) -> Iterator[list[object]]:
        for number in numbers:
            yield [
                call("edit_file", path="prices.py", old=f"amount * {number} +", new=f"amount * {number} -")
            ]
            yield turn("run_command", f"git diff | tail -n 20 && sh check.sh && echo passed {number}")
        yield submit({})

    job = lab.factory.job({"prices.py": module("price", 400)})
    job.cast.will("planner", plan(*(task(key, files=["prices.py"]) for key in ("t1", "t2"))))
    first, again, fresh = list(edits(*range(1, 9))), list(edits(9)), list(edits(10))
    job.cast.will("coder", *first, *again, *fresh)
    job.cast.will("code_reviewer", review(("major", "The ninth price still adds its discount.")))
    lab.cancel(lab.build(job))

    sent = [each.request for each in lab.exchanges(job, "coder")]
    require(len(sent) == len(first + again + fresh), "The coder left the script.")
    second, third = slice(len(first), -len(fresh)), slice(-len(fresh), None)
    warm = bill(sent)
    yield Figure("A rework round", cents(warm[second]), "cents", ("a fresh coder", cents(warm[third])), 0.5)
    ours, reference = cents(bill(sent[second])), ("a fresh coder", cents(bill(sent[third])))
    yield Figure("The same, once the cache has expired", ours, "cents", reference)


def idle(lab: Lab) -> Iterator[Figure]:
    job, waited = with_criteria(lab.factory.job({"darkfactory.toml": SERVED}), 1).start(), 0
    for topic in ("spec", "merge"):
        job.suspended(topic)
        before = len(lab.exchanges(job))
        time.sleep(WAIT_SECONDS)
        waited += len(lab.exchanges(job)) - before
        if topic == "merge":
            commit(job.repo, {"style.css": "h1 { color: green }\n"})
        job.decide(topic)
    job.asking("merge")
    require(job.facts(Replayed), "The moved base branch did not repeat the acceptance round.")
    yield Figure("Model calls in a repeated UAT round", len(lab.exchanges(job)) - before, most=0)
    yield Figure("Model calls while waiting for a person", waited, most=0)
    lab.cancel(job)
