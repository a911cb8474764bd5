"""The one loop that every role runs. Each turn is stored before its tools run, so it resumes anywhere."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from darkfactory.adapters.model.client import ContextTooLong, Request, RequestRejected, encode
from darkfactory.agents.calls import Runtime, call_model
from darkfactory.agents.limits import WARN_AFTER_REPEATS, Meter
from darkfactory.agents.recall import recall_tool
from darkfactory.agents.recap import Quoting, recap
from darkfactory.agents.roles import system_prompt
from darkfactory.agents.tools import Picture, Refused, Tool
from darkfactory.agents.transcript import BYTES_PER_TOKEN, Call, Transcript, result_of
from darkfactory.core.contract import digest, explain
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.policy import RoleName
from darkfactory.core.snapshot import Note
from darkfactory.ledger.conversations import Conversation, Entry

OUTCOME_UNKNOWN = (
    "Outcome unknown: this call was cut off, and may have run in full, in part or not at all. "
    "Look at the state before you repeat it."
)
_SUPERSEDED = "Not run: a new message came first."
_REPEATING = "You are repeating calls and getting the same results. Try another way."


@dataclass(frozen=True)
class Job:
    role: RoleName
    brief: Callable[[], str]
    """Opens the conversation, and opens it again whenever the model's copy starts afresh."""
    tools: Sequence[Tool[Any]]
    notes: Sequence[Note] = ()
    sections: Callable[[], Mapping[str, str]] | None = None
    variant: str = ""
    """Picks another of the role's prompts."""
    checkpoint: Callable[[], Entry] = dict
    """Saves what a tool has changed. What it returns is stored with that tool's result."""


class Agent:
    def __init__(self, job: Job, conversation: Conversation, runtime: Runtime) -> None:
        self._job, self._runtime = job, runtime
        tools = [*job.tools, recall_tool(conversation, runtime.evidence, job.sections)]
        self._tools = {tool.name: tool for tool in tools}
        self._finals = [tool.name for tool in tools if tool.final]
        self._definitions = [tool.definition() for tool in tools]
        self._system = system_prompt(job.role, job.variant)
        self._fingerprint = digest(self._system, self._definitions, runtime.settings.model)
        preamble = encode([self._system, self._definitions])
        self._transcript = Transcript(conversation, runtime.evidence, len(preamble))
        self._meter = Meter(runtime.settings)
        self._as_sent: dict[str, Call] = {}
        """The calls of the latest reply in this process, before masking."""
        self._progressed = False

    def run(self) -> dict[str, Any]:
        """The accepted result, as JSON."""
        transcript = self._transcript
        try:
            self._begin()
            while True:
                self._run_tools()
                if transcript.accepted is not None:
                    return transcript.accepted
                self._meter.check(transcript.current)
                self._fit_copy()
                if self._meter.repeats == WARN_AFTER_REPEATS and transcript.entries[-1]["kind"] == "result":
                    self._append({"kind": "prod", "text": _REPEATING})
                self._take_turn()
        except Failure as failure:
            failure.progressed = self._progressed
            raise
        finally:
            transcript.conversation.store()

    def _append(self, *entries: Entry) -> None:
        mask = self._runtime.masker.mask
        self._transcript.append(*(entry | {"text": mask(entry["text"])} for entry in entries))

    def _begin(self) -> None:
        transcript = self._transcript
        if not transcript.entries:
            self._open(self._job.brief(), "nothing")
        told = {entry["id"] for entry in transcript.entries if entry["kind"] == "note"}
        if news := [note for note in self._job.notes if note.id not in told]:
            superseded = [
                result_of(call, OUTCOME_UNKNOWN if began else _SUPERSEDED, error=True)
                for call, began in transcript.unanswered()
            ]
            self._append(*superseded, *({"kind": "note", "id": note.id, "text": note.text} for note in news))

    def _open(self, text: str, quoting: Quoting) -> None:
        self._append({"kind": "opening", "text": text, "quoting": quoting, "fingerprint": self._fingerprint})

    def _start_afresh(self, quoting: Quoting) -> None:
        transcript = self._transcript
        transcript.conversation.store()  # a brief can take a while
        brief = self._job.brief()
        budget = self._runtime.settings.context_tokens * BYTES_PER_TOKEN
        free = budget - transcript.preamble_bytes - len(encode(brief))
        self._open(f"{brief}\n\n{recap(transcript, quoting, room=free // 4)}", quoting)

    def _fit_copy(self) -> None:
        transcript, limit = self._transcript, self._runtime.settings.context_tokens
        outgrown = transcript.tokens > limit and not transcript.is_fresh
        if outgrown or transcript.spent or transcript.opening["fingerprint"] != self._fingerprint:
            self._start_afresh("everything")
        if transcript.tokens > limit:
            raise Failure(
                "configuration",
                f"The {self._job.role}'s brief alone takes about {transcript.tokens:,} tokens. "
                f"Raise that role's context_tokens, which is {limit:,}.",
            )

    def _take_turn(self) -> None:
        transcript, settings = self._transcript, self._runtime.settings
        messages, finals = transcript.messages(), " or ".join(self._finals)
        request = Request(
            settings.model, settings.effort, settings.reply_tokens, self._system, self._definitions, messages
        )
        try:
            reply = call_model(self._runtime, transcript, request, self._meter.seconds_left, finals)
        except (ContextTooLong, RequestRejected) as rejection:
            # One bad block would otherwise wedge every later call. The stored original stays.
            if not transcript.is_fresh:
                self._start_afresh("everything" if isinstance(rejection, ContextTooLong) else "no results")
            elif transcript.opening["quoting"] != "nothing":
                self._start_afresh("nothing")
            else:
                raise
            return
        if reply is None:
            return
        self._progressed = True
        self._as_sent = {block["id"]: block for block in reply.content if block["type"] == "tool_use"}
        if reply.refusal:
            raise Failure("agent", f"The model refused: {reply.refusal}")

    def _run_tools(self) -> None:
        # The result goes last, so that it describes all of the turn's work.
        calls = sorted(self._transcript.unanswered(), key=lambda pair: pair[0]["name"] in self._finals)
        for call, began in calls:
            self._runtime.confirm()
            started, final = time.monotonic(), call["name"] in self._finals
            if began and call["id"] not in self._as_sent:
                result = result_of(call, OUTCOME_UNKNOWN, error=True)
            else:
                # A file gets what the model wrote. A result is stored and shown, so it stays masked.
                result = self._run_tool(call if final else self._as_sent.get(call["id"], call))
            result |= self._job.checkpoint()
            self._append(
                result | {"seconds": time.monotonic() - started, "repair": final and result["error"]}
            )

    def _run_tool(self, call: Call) -> Entry:
        try:
            if (tool := self._tools.get(call["name"])) is None:
                raise Refused(f"No such tool. You have: {', '.join(self._tools)}.")
            if tool.final and any(
                each["error"] or "accepted" in each for each in self._transcript.turn_results()
            ):
                raise Refused("Not accepted: another call in the same reply failed, or gave your result.")
            others = {other["name"] for other, _ in self._transcript.unanswered()} - {tool.name}
            if tool.final and others.intersection(self._finals):
                raise Refused("Not accepted: a reply can end your turn in only one way. Choose one.")
            params = tool.params.model_validate(call["input"])
            if not tool.repeatable:
                self._transcript.append({"kind": "began", "id": call["id"]})
            self._transcript.conversation.store()
            output = tool.run(params)
        except ValidationError as error:
            return result_of(call, f"Invalid input:\n{explain(error)}", error=True)
        except (Refused, InputError) as error:
            return result_of(call, str(error), error=True)
        if isinstance(output, str):
            return result_of(call, output, error=False)
        if isinstance(output, Picture):
            stored = self._runtime.evidence.put(output.png)
            return result_of(call, output.text, error=False) | {"picture": stored}
        return result_of(call, "Received.", error=False) | {"accepted": output.model_dump()}
