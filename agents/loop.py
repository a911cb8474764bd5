"""The one loop that every role runs. Each turn is stored before its tools run, so it resumes anywhere."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from darkfactory.adapters.model.client import ContextTooLong, Reply, Request, RequestRejected
from darkfactory.agents.calls import Runtime, call_model
from darkfactory.agents.limits import WARN_AFTER_REPEATS, Meter
from darkfactory.agents.recall import recall_tool
from darkfactory.agents.roles import system_prompt
from darkfactory.agents.tools import Refused, Tool
from darkfactory.agents.transcript import Transcript, tool_calls
from darkfactory.core.contract import digest, explain
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.policy import RoleName
from darkfactory.core.snapshot import Note
from darkfactory.ledger.conversations import Conversation, Entry

OUTCOME_UNKNOWN = (
    "Outcome unknown: this call was cut off, and may have run in full, in part or not at all. "
    "Look at the state before you repeat it."
)
_KEPT = ("tool_use", "end_turn", "stop_sequence", "max_tokens", "pause_turn")


@dataclass(frozen=True)
class Job:
    role: RoleName
    brief: Callable[[], str]
    """Opens the conversation, and opens it again whenever the model's copy starts afresh."""
    tools: Sequence[Tool[Any]]
    notes: Sequence[Note] = ()
    sections: Callable[[], Mapping[str, str]] = dict


class Agent:
    def __init__(self, job: Job, conversation: Conversation, runtime: Runtime) -> None:
        self._job, self._runtime = job, runtime
        self._transcript = Transcript(conversation)
        tools = [*job.tools, recall_tool(conversation, runtime.evidence, job.sections)]
        self._tools = {tool.name: tool for tool in tools}
        self._definitions = [tool.definition() for tool in tools]
        self._system = system_prompt(job.role)
        self._fingerprint = digest(self._system, self._definitions, runtime.settings.model)
        self._meter = Meter(runtime.settings)

    def run(self) -> dict[str, Any]:
        """The accepted result, as JSON."""
        self._begin()
        while True:
            self._run_tools()
            for entry in self._transcript.current:
                if "accepted" in entry:
                    return dict(entry["accepted"])
            self._meter.check(self._transcript.current)
            if self._meter.repeats == WARN_AFTER_REPEATS and self._transcript.entries[-1]["kind"] != "prod":
                self._prod(
                    "You are repeating calls and getting the same results. Try another way.", repair=False
                )
            self._take_turn()

    def _store(self, *entries: Entry) -> None:
        mask = self._runtime.masker.mask
        self._transcript.conversation.append(
            *(e | {"text": mask(e["text"])} if "text" in e else e for e in entries)
        )
        self._transcript.catch_up()

    def _begin(self) -> None:
        transcript = self._transcript
        transcript.catch_up()
        if not transcript.entries:
            self._open(self._job.brief())
        told = {entry["id"] for entry in transcript.entries if entry["kind"] == "note"}
        if news := [note for note in self._job.notes if note.id not in told]:
            superseded = [
                _result(call, OUTCOME_UNKNOWN if began else "Not run: a new message came first.", error=True)
                for call, began in transcript.unanswered()
            ]
            self._store(*superseded, *({"kind": "note", "id": note.id, "text": note.text} for note in news))

    def _open(self, text: str) -> None:
        self._store({"kind": "opening", "text": text, "fingerprint": self._fingerprint})

    def _start_afresh(self, *, quote_results: bool = True) -> None:
        self._open(f"{self._job.brief()}\n\n{self._transcript.recap(quote_results=quote_results)}")

    def _prod(self, text: str, *, repair: bool = True) -> None:
        self._store({"kind": "prod", "text": text, "repair": repair})

    def _take_turn(self) -> None:
        transcript, settings = self._transcript, self._runtime.settings
        too_long = transcript.tokens > settings.context_tokens and not transcript.is_fresh
        if too_long or transcript.fingerprint != self._fingerprint:
            self._start_afresh()
        if transcript.tokens > settings.context_tokens:
            limit = f"the {self._job.role}'s context_tokens ({settings.context_tokens:,})"
            raise Failure(
                "configuration", f"The brief alone, about {transcript.tokens:,} tokens, exceeds {limit}."
            )
        messages = transcript.messages()
        request = Request(
            settings.model, settings.effort, settings.reply_tokens, self._system, self._definitions, messages
        )
        try:
            call_model(self._runtime, transcript, request, self._meter.seconds_left, self._entries_for)
        except (ContextTooLong, RequestRejected) as rejection:
            if transcript.is_fresh:
                raise
            # One bad block would otherwise wedge every later call. The stored original stays.
            self._start_afresh(quote_results=isinstance(rejection, ContextTooLong))
            return
        reply = next(entry for entry in reversed(transcript.entries) if "stop_reason" in entry)
        if reply["stop_reason"] == "refusal":
            raise Failure("agent", f"The model refused: {reply['refusal'] or 'it gave no reason'}.")
        if reply["stop_reason"] == "model_context_window_exceeded":
            self._start_afresh()

    def _entries_for(self, reply: Reply) -> list[Entry]:
        """A reply and the control plane's answer to it, unless that is to run its tools."""
        kept = reply.stop_reason in _KEPT and any(
            block["type"] in ("text", "tool_use") for block in reply.content
        )
        entry = {"kind": "reply" if kept else "discarded", "content": reply.content, "refusal": reply.refusal}
        entry |= {"stop_reason": reply.stop_reason}
        calls = tool_calls(entry) if kept else []
        if calls and reply.stop_reason == "tool_use":
            malformed = [call for call in calls if call["id"] in reply.broken]
            return [
                entry,
                *(_result(call, "Not run: its input was not valid JSON.", True) for call in malformed),
            ]
        finals = " or ".join(tool.name for tool in self._tools.values() if tool.final)
        complaint = {
            "max_tokens": "Your reply was cut off at its length limit. Do less in each reply.",
            "pause_turn": "Continue.",
        }.get(
            reply.stop_reason,
            f"Nobody reads plain replies. Go on with your tools, and end by calling {finals}.",
        )
        unrun = [_result(call, "Not run: the reply did not end properly.", error=True) for call in calls]
        return [
            entry,
            *unrun,
            {"kind": "prod", "text": complaint, "repair": reply.stop_reason != "pause_turn"},
        ]

    def _run_tools(self) -> None:
        # The result goes last, so that it describes all of the turn's work.
        for call, began in sorted(self._transcript.unanswered(), key=lambda pair: self._is_final(pair[0])):
            self._runtime.stop.check()
            started = time.monotonic()
            result = _result(call, OUTCOME_UNKNOWN, error=True) if began else self._run_tool(call)
            repair = result["error"] and self._is_final(call)
            self._store(result | {"seconds": time.monotonic() - started, "repair": repair})

    def _is_final(self, call: dict[str, Any]) -> bool:
        return call["name"] in self._tools and self._tools[call["name"]].final

    def _run_tool(self, call: dict[str, Any]) -> Entry:
        try:
            if (tool := self._tools.get(call["name"])) is None:
                raise Refused(f"No such tool. You have: {', '.join(self._tools)}.")
            earlier = self._transcript.turn_results()
            if tool.final and any(result["error"] or "accepted" in result for result in earlier):
                raise Refused("Not accepted: another call in the same reply failed, or gave your result.")
            params = tool.params.model_validate(call["input"])
            if not tool.repeatable:
                self._store({"kind": "began", "id": call["id"]})
            output = tool.run(params)
        except ValidationError as error:
            return _result(call, f"Invalid input:\n{explain(error)}", error=True)
        except (Refused, InputError) as error:
            return _result(call, str(error), error=True)
        if isinstance(output, str):
            return _result(call, output, error=False)
        return _result(call, "Received.", error=False) | {"accepted": output.model_dump()}


def _result(call: dict[str, Any], text: str, error: bool) -> Entry:
    return {"kind": "result", "id": call["id"], "text": text, "error": error}
