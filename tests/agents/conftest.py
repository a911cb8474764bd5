"""The real loop, ledger and SDK, with a few small tools and a queue of replies."""

from collections import deque
from contextlib import closing

import pytest

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.model.client import Model
from darkfactory.adapters.stop import Stop
from darkfactory.agents.calls import Runtime
from darkfactory.agents.loop import Agent, Job
from darkfactory.agents.tools import Tool
from darkfactory.core.contract import Contract, Text
from darkfactory.core.errors import Failure
from darkfactory.core.policy import RoleSettings
from darkfactory.core.pricing import PRICES
from darkfactory.ledger.conversations import Account, Conversation, read_conversation
from darkfactory.ledger.leases import acquire
from tests.support.cast import call, last_heard
from tests.support.ledgers import RUN, calls_in, ledger_with_run
from tests.support.model_calls import MODEL
from tests.support.model_server import ModelServer

BRIEF = "Paint the fence green."
DONE = [call("finish", text="Painted.")]


class Words(Contract):
    text: Text


class Rig:
    def __init__(self, folder):
        self.ledger = ledger_with_run(folder)
        self.lease = acquire(self.ledger.database, RUN)
        self.evidence = Evidence(folder / "evidence")
        self.replies, self.acted, self.shown = deque(), [], []
        self.brief, self.pages, self.screen = BRIEF, {}, lambda request: None
        self.server = self.stop = None

    def answer(self, request):
        if refusal := self.screen(request):
            return refusal
        reply = self.replies.popleft() if self.replies else DONE
        return reply(request) if callable(reply) else reply

    def run(self, *replies, notes=(), model=MODEL, **settings):
        """Run the agent as a new process would. Once the replies are used up, it finishes."""
        self.replies += replies
        self.stop = Stop()
        tools = [
            Tool("look", "Reads a page.", Words, lambda asked: self.pages.get(asked.text, asked.text)),
            Tool("act", "Has an effect.", Words, self._act, repeatable=False),
            Tool("finish", "Hands in the result.", Words, lambda result: result, final=True),
        ]
        conversation = Conversation(self.lease, "coder", Account("coder", model, run_usd=1000))
        with closing(Model(self.server.access)) as client:
            runtime = Runtime(
                model=client,
                settings=RoleSettings(model=model, **settings),
                price=PRICES[model],
                stop=self.stop,
                confirm=self.stop.check,
                masker=Masker(self.server.access.secrets()),
                evidence=self.evidence,
                show=self.shown.append,
            )
            return Agent(Job("coder", lambda: self.brief, tools, notes), conversation, runtime).run()["text"]

    def fail(self, *replies, **options):
        with pytest.raises(Failure) as raised:
            self.run(*replies, **options)
        return raised.value

    def _act(self, asked):
        self.acted.append(asked.text)
        if asked.text == "be cut off":
            self.stop.set()
            self.stop.check()
        return "Acted."

    @property
    def requests(self):
        return self.server.requests

    @property
    def heard(self):
        return last_heard(self.requests[-1])

    @property
    def stored(self):
        return read_conversation(self.ledger.database, RUN, "coder")

    @property
    def calls(self):
        return calls_in(self.ledger)


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    with ModelServer(rig.answer, ping_seconds=0.05) as rig.server:
        yield rig
    assert rig.server.violations == []
