"""Streamed model calls, under deadlines, which another thread can stop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import cast

import anthropic

from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.model.failures import (
    NOT_BILLED,
    CallFailed,
    ContextTooLong,
    RequestRejected,
    from_connection,
    from_status,
    quoted,
)
from darkfactory.adapters.model.providers import Client, open_client, open_stream
from darkfactory.adapters.model.reply import Assembly, Reply
from darkfactory.adapters.model.request import Json, Request, encode
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Interrupted

__all__ = ["CallFailed", "ContextTooLong", "Model", "Reply", "Request", "RequestRejected", "encode"]

_PROBE_SECONDS = 60

# What a call tells the thread that waits for it: text, then the reply; or its own end, if it has none.
_News = str | Reply | Future[None]


class Model:
    """Calls run on an event loop in a thread of their own.

    A task can be cancelled at any point, which hangs up and so ends the billing. A thread
    that is blocked inside the synchronous SDK cannot.
    """

    def __init__(self, access: ModelAccess) -> None:
        self._access = access
        self._client: Client | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="model", daemon=True)
        self._thread.start()

    def complete(
        self,
        request: Request,
        *,
        stop: Stop,
        on_text: Callable[[str], None],
        stall_seconds: float,
        timeout_seconds: float,
    ) -> Reply:
        """Raises `CallFailed` or `Interrupted`. `on_text` is called in the caller's thread."""
        stop.check()
        news: SimpleQueue[_News] = SimpleQueue()
        with self._lock:
            if self._closed:
                raise Interrupted
            work = self._call(request, news.put, stall_seconds, timeout_seconds)
            call = asyncio.run_coroutine_threadsafe(work, self._loop)
        call.add_done_callback(news.put)
        try:
            with stop.calling(call.cancel):
                while isinstance(item := news.get(), str):
                    stop.check()
                    on_text(item)
        except BaseException:
            call.cancel()
            raise
        if isinstance(item, Reply):
            return item
        if call.cancelled():
            raise Interrupted
        raise call.exception() or CallFailed("transient", "The model's reply ended early.", usage=None)

    def probe(self, model: str) -> None:
        """Ask for one token, to learn whether calls work. Raises like `complete`."""
        request = Request(model, None, 1, "", (), [encode({"role": "user", "content": "Hi"})])
        self.complete(
            request,
            stop=Stop(),
            on_text=lambda _: None,
            stall_seconds=_PROBE_SECONDS,
            timeout_seconds=_PROBE_SECONDS,
        )

    def close(self) -> None:
        """Release the connections. A call in progress, or a later one, raises `Interrupted`."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _hang_up(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        if self._client:
            await self._client.close()
        await self._loop.shutdown_asyncgens()

    async def _call(
        self,
        request: Request,
        tell: Callable[[str | Reply], None],
        stall_seconds: float,
        timeout_seconds: float,
    ) -> None:
        # The SDK's errors hold the request, and so the key: none is kept as a cause.
        try:
            async with asyncio.timeout(timeout_seconds), await self._start(request, stall_seconds) as stream:
                await self._read(stream, tell)
        except TimeoutError:
            message = f"The model did not finish its reply within {timeout_seconds:g} seconds."
            raise CallFailed("transient", message, usage=None) from None
        except anthropic.APIStatusError as error:
            raise from_status(error, self._access, request.model) from None
        except anthropic.APIConnectionError as error:
            raise from_connection(error, self._access) from None

    async def _start(self, request: Request, stall_seconds: float) -> anthropic.AsyncStream[object]:
        try:
            self._client = self._client or open_client(self._access)
            return await open_stream(self._client, request, stall_seconds)
        except (anthropic.APIError, CallFailed):
            raise
        except Exception as error:  # missing AWS credentials or a bad proxy setting have no common class
            settings = "AWS credentials" if self._access.provider == "bedrock" else "model"
            message = f"No model call can be made. Check the {settings} and proxy settings: "
            raise CallFailed(
                "configuration", message + quoted(error, self._access), usage=NOT_BILLED
            ) from None

    async def _read(self, stream: anthropic.AsyncStream[object], tell: Callable[[str | Reply], None]) -> None:
        if "html" in stream.response.headers.get("content-type", ""):
            message = "A web page came back in place of the model's reply. Check the base URL and any proxy."
            raise CallFailed("transient", message, usage=NOT_BILLED)
        assembly = Assembly(on_text=tell)
        try:
            # Reading goes on after the reply is handed over, which lets the connection be used again.
            async for event in stream:
                if reply := assembly.add(cast(Json, event)):
                    tell(reply)
        except anthropic.APIError:
            raise
        except Exception as error:  # bytes, frames, JSON and fields can each be damaged
            detail = quoted(f"{type(error).__name__}: {error}", self._access)
            raise CallFailed(
                "transient", f"The model's reply is unreadable ({detail}).", usage=None
            ) from None
