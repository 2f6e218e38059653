"""A scripted model provider on loopback. It records every request.

It speaks OpenAI's chat completions, Anthropic's messages, and for replies of plain text also OpenAI's responses.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

Json = dict[str, Any]

SUMMARY = "The user and the assistant worked on a project."
CHARS_PER_TOKEN = 4


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


@dataclass(frozen=True)
class Request:
    body: Json
    received: float = field(default_factory=time.perf_counter)

    @property
    def messages(self) -> list[Json]:
        """The system prompt is the first, also where the API has a field for it."""
        system = [{"role": "system", "content": self.body["system"]}] if "system" in self.body else []
        return [*system, *self.body.get("messages", ()), *self.body.get("input", ())]

    @property
    def text(self) -> str:
        """The text of all messages, the system prompt included."""
        return "\n".join(map(text_of, self.messages))

    @property
    def last(self) -> str:
        return text_of(self.messages[-1])

    @property
    def tokens(self) -> int:
        return len(json.dumps(self.body, ensure_ascii=False)) // CHARS_PER_TOKEN

    @property
    def is_compaction(self) -> bool:
        return "context summarization assistant" in text_of(self.messages[0])

    @property
    def is_turn(self) -> bool:
        """A request of the agent's own loop: compaction and extensions offer the model no tools."""
        return any(part.get("tools") for part in (self.body, *self.messages))


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: Sequence[tuple[str, Mapping[str, object]]] = ()  # each tool's name and arguments
    finish: str | None = None  # by default "tool_calls" or "stop"
    status: int = 200  # any other makes `text` the error's message
    delay: float = 0.0
    tokens: int | None = None  # the input usage to report; by default it follows the request's size


class Provider:
    """Set `script` to answer requests. Where it returns None, the answer is "ok", or SUMMARY to a compaction."""

    def __init__(self, script: Callable[[Request], Reply | None] = lambda _: None) -> None:
        self.script = script
        self.requests: list[Request] = []
        self._closing = threading.Event()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                with suppress(ConnectionError):  # Pi hangs up on a request that it aborts
                    provider._serve(self)

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def turns(self) -> list[Request]:
        return [request for request in self.requests if request.is_turn]

    @property
    def side_calls(self) -> list[Request]:
        """The requests that an extension made."""
        return [request for request in self.requests if not request.is_turn and not request.is_compaction]

    def _serve(self, http: BaseHTTPRequestHandler) -> None:
        size = int(http.headers["Content-Length"])
        raw = http.rfile.read(size)
        if len(raw) < size:
            return
        request = Request(json.loads(raw))
        self.requests.append(request)
        number = len(self.requests)
        reply = self.script(request) or Reply(SUMMARY if request.is_compaction else "ok")
        self._closing.wait(reply.delay)
        if reply.status == 200:
            kind = "text/event-stream"
            if typed := _TYPED_STREAMS.get(urlsplit(http.path).path.rpartition("/")[2]):
                body = "".join(
                    f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in typed(request, reply, number)
                )
            else:
                body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in _chunks(request, reply, number))
                body += "data: [DONE]\n\n"
        else:
            kind, body = "application/json", json.dumps({"error": {"message": reply.text or "scripted failure"}})
        http.send_response(reply.status)
        http.send_header("Content-Type", kind)
        http.send_header("Content-Length", str(len(body)))
        http.end_headers()
        http.wfile.write(body.encode())


def _chunks(request: Request, reply: Reply, number: int) -> Iterator[Json]:
    if reply.reasoning:
        yield {"choices": [{"index": 0, "delta": {"reasoning_content": reply.reasoning}}]}
    if reply.text:
        yield {"choices": [{"index": 0, "delta": {"content": reply.text}}]}
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": f"call_{number}_{index}", "type": "function", "function": function}
        yield {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]}
    finish = reply.finish or ("tool_calls" if reply.calls else "stop")
    read, written = _usage(request, reply)
    yield {
        "choices": [{"index": 0, "delta": {}, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _anthropic_events(request: Request, reply: Reply, number: int) -> Iterator[Json]:
    read, written = _usage(request, reply)
    usage = {"input_tokens": read, "output_tokens": written}
    yield {"type": "message_start", "message": {"id": f"msg_{number}", "model": request.body["model"], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": reply.text}}
    yield {"type": "content_block_stop", "index": 0}
    for index, (name, arguments) in enumerate(reply.calls, 1):
        call = {"type": "tool_use", "id": f"call_{number}_{index}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        yield {"type": "content_block_start", "index": index, "content_block": call}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if reply.calls else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _responses_events(request: Request, reply: Reply, number: int) -> Iterator[Json]:
    read, written = _usage(request, reply)
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
    done = {**item, "status": "completed", "content": [{"type": "output_text", "text": reply.text}]}
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.output_item.done", "output_index": 0, "item": done}
    response = {"id": f"resp_{number}", "status": "completed", "output": [done], "usage": usage}
    yield {"type": "response.completed", "response": response}


def _usage(request: Request, reply: Reply) -> tuple[int, int]:
    read = request.tokens if reply.tokens is None else reply.tokens
    return read, len(reply.text + reply.reasoning) // CHARS_PER_TOKEN + 1


_TYPED_STREAMS = {"messages": _anthropic_events, "responses": _responses_events}
