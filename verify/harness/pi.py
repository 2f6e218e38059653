"""Drives real Pi against the scripted provider, in a home of its own. Every wait has a deadline."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from deploy import ROOT
from deploy.node import PI
from pi_session_memory.history.records import PREFIX
from verify.harness.provider import Json, Provider, Request

T = TypeVar("T")

EXTENSION = ROOT / "pi-extension" / "index.ts"
DEADLINE = 60.0
# Pi compacts even a tiny session, and does not repeat a failed request.
SETTINGS: Json = {"compaction": {"keepRecentTokens": 1}, "retry": {"enabled": False}}


class PiError(Exception):
    """Pi refused a command, ended early or missed a deadline."""


def until(condition: Callable[[], T | None], what: str = "a condition", seconds: float = DEADLINE) -> T:
    """The first true value of `condition`, which is asked twenty times a second."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > end:
            raise PiError(f"waited {seconds:g} s for {what}")
        time.sleep(0.05)
    return value


def home_variables(home: Path) -> dict[str, str]:
    """What makes Pi and the worker take `home` for the user's."""
    folders = {"CONFIG": ".config", "CACHE": ".cache", "DATA": ".local/share", "STATE": ".local/state"}
    return {
        "HOME": str(home),
        "PI_CODING_AGENT_DIR": str(home / ".pi" / "agent"),
        **{f"XDG_{name}_HOME": str(home / folder) for name, folder in folders.items()},
    }


@dataclass(kw_only=True)
class Options:
    home: Path | None = None  # by default a temporary one
    folder: str | Path = "project"  # where Pi works, from its home
    config: Mapping[str, object] | None = None  # our config.json; None leaves the file as it is
    python: str | None = sys.executable  # the worker's interpreter, unless `config` names a worker
    settings: Mapping[str, object] = field(default_factory=dict)  # replaces keys of SETTINGS
    window: int = 128_000
    models: Sequence[str] = ()  # more models of each provider, beside "m"
    providers: Sequence[str] = ("mock",)  # all with the same models and server; Pi starts with the first
    env: Mapping[str, str] = field(default_factory=dict)
    memory: bool = True  # whether to load our extension from the checkout
    extensions: Sequence[Path] = ()  # loaded after ours
    discover: bool = False  # whether installed packages load
    session: Path | None = None  # a file to resume, which Pi appends to
    args: Sequence[str] = ()  # such as --no-session


@dataclass(frozen=True)
class Notification:
    message: str
    level: str


class Pi:
    """As a context manager, Pi in RPC mode. Without entering it, `print` and `spawn` run the other modes."""

    def __init__(self, provider: Provider, options: Options | None = None) -> None:
        self.provider, self.options = provider, options or Options()
        self._stack = ExitStack()
        self.home = self.options.home or Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self.env = {**os.environ, **home_variables(self.home), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        self.agent_folder, self.project = Path(self.env["PI_CODING_AGENT_DIR"]), self.home / self.options.folder
        self.events: list[Json] = []
        # Given a dialog's title and options, the option to pick; None cancels.
        self.choose: Callable[[str, list[str]], str | None] = lambda _title, _options: None
        self._ids = itertools.count()
        self._changed = threading.Condition()
        self._ended = False
        self._configure()

    def _configure(self) -> None:
        options = self.options
        ids = ["m", *options.models]
        models = [{"id": id, "contextWindow": options.window, "maxTokens": options.window // 8} for id in ids]
        mock = {"baseUrl": self.provider.url, "api": "openai-completions", "apiKey": "x", "models": models}
        saved = self.agent_folder / "settings.json"
        installed = json.loads(saved.read_bytes()) if options.discover and saved.exists() else {}
        files = {
            "models.json": {"providers": dict.fromkeys(options.providers, mock)},
            "settings.json": {**installed, **SETTINGS, **options.settings},
            "pi-session-memory/config.json": options.config,
        }
        for folder in (self.project, self.agent_folder / "pi-session-memory"):
            folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if content is not None:
                (self.agent_folder / name).write_text(json.dumps(content), "utf-8")
        if options.python and not {"worker", "python"} & set(options.config or ()):
            self.env["PI_SESSION_MEMORY_PYTHON"] = options.python
        self.env |= options.env

    def argv(self, *mode: str) -> list[str]:
        options = self.options
        argv = [*PI, "--provider", options.providers[0], "--model", "m", "-ns", "-np", "-nc", *options.args]
        argv += [] if options.discover else ["--no-extensions"]
        argv += ["--session", str(options.session)] if options.session else []
        for path in [*[EXTENSION] * options.memory, *options.extensions, Path(__file__).with_name("driver.ts")]:
            argv += ["-e", str(path)]
        return [*argv, *mode]

    def spawn(self, *mode: str, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        """Start Pi with its stdout on a pipe. `close` ends it."""
        errors = self._stack.enter_context((self.home / "stderr").open("ab"))
        self.process = subprocess.Popen(
            self.argv(*mode), cwd=self.project, env=self.env, stdin=stdin, stdout=subprocess.PIPE, stderr=errors
        )
        self._stack.enter_context(self.process)
        self._stack.callback(self.process.kill)
        return self.process

    def print(self, *prompts: str) -> subprocess.CompletedProcess[str]:
        """One whole run of `pi -p`."""
        process = self.spawn("-p", *prompts)
        output, _ = process.communicate(timeout=DEADLINE)
        return subprocess.CompletedProcess(process.args, process.returncode, output.decode(), self.stderr)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self, *, wait: bool = True) -> Self:
        process = self.spawn("--mode", "rpc", stdin=subprocess.PIPE)
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        self._stack.callback(self._stop, process, reader)
        try:
            if wait:
                self.call("get_state")
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        """End Pi as a client does, by closing its stdin. `process.returncode` then says how it went."""
        self._stack.close()

    @staticmethod
    def _stop(process: subprocess.Popen[bytes], reader: threading.Thread) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.close()
        try:
            process.wait(DEADLINE)
        finally:
            process.kill()
            reader.join(DEADLINE)

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def stderr(self) -> str:
        return (self.home / "stderr").read_text("utf-8", "replace")

    def call(self, command: str, **fields: object) -> Json:
        """Any RPC command, and the data of its response."""
        id, start = str(next(self._ids)), len(self.events)
        self._write({"id": id, "type": command, **fields})
        response = self.wait("response", start, id=id)
        if not response["success"]:
            raise PiError(f"{command}: {response['error']}")
        return response.get("data") or {}

    def wait(self, kind: str, start: int = 0, **fields: object) -> Json:
        """The first event of type `kind` that has `fields`, from `events[start]` on."""
        wanted = {"type": kind, **fields}.items()

        def find() -> Json | None:
            return next((event for event in self.events[start:] if wanted <= event.items()), None)

        with self._changed:
            self._changed.wait_for(lambda: find() or self._ended, DEADLINE)
        if event := find():
            return event
        raise PiError(f"no {kind} from Pi, which {'ended' if self._ended else 'still runs'}: {self.stderr[-2000:]}")

    def send(self, message: str) -> None:
        """Start a run; `settle` waits for its end."""
        self._run_start = len(self.events)
        self.call("prompt", message=message)

    def settle(self) -> None:
        self.wait("agent_settled", self._run_start)

    def prompt(self, message: str) -> Request:
        """A whole run, and the last request that it made."""
        before = len(self.provider.turns)
        self.send(message)
        self.settle()
        if len(self.provider.turns) == before:
            raise PiError("the run made no request")
        return self.provider.turns[-1]

    def steer(self, message: str) -> None:
        self.call("steer", message=message)

    def follow_up(self, message: str) -> None:
        self.call("follow_up", message=message)

    def command(self, line: str) -> str:
        """Run a slash command, and return its notifications, one after the other."""
        before = len(self.notifications)
        if self.call("prompt", message=line)["disposition"] != "handled":
            raise PiError(f"Pi has no command {line.split()[0]}")
        return "\n".join(notification.message for notification in self.notifications[before:])

    def compact(self) -> None:
        self.call("compact")

    def fork(self, entry_id: str) -> None:
        self.call("fork", entryId=entry_id)

    def new(self) -> None:
        self.call("new_session")

    def switch(self, session: Path) -> None:
        self.call("switch_session", sessionPath=str(session))

    def move(self, entry_id: str) -> None:
        """A tree move, with no summary."""
        self.command(f"/driver-tree {entry_id}")

    def reload(self) -> None:
        self.command("/driver-reload")

    def use_model(self, id: str, provider: str = "mock") -> None:
        self.call("set_model", provider=provider, modelId=id)

    def session_file(self) -> Path:
        return Path(self.call("get_state")["sessionFile"])

    def entries(self, kind: str | None = None) -> list[Json]:
        """The entries of all branches, or only ours of one kind, such as "observation"."""
        entries = self.call("get_entries")["entries"]
        return [entry for entry in entries if kind is None or entry.get("customType") == PREFIX + kind]

    def entry_id(self, text: str) -> str:
        """The id of the first message that holds `text`."""
        spelled = json.dumps(text)[1:-1]
        return str(next(entry["id"] for entry in self.entries() if spelled in json.dumps(entry.get("message"))))

    @property
    def notifications(self) -> list[Notification]:
        return [Notification(event["message"], event.get("notifyType", "info")) for event in self._ui("notify")]

    @property
    def warnings(self) -> list[str]:
        return [notification.message for notification in self.notifications if notification.level == "warning"]

    @property
    def statuses(self) -> list[str | None]:
        return [event.get("statusText") for event in self._ui("setStatus")]

    @property
    def dialogs(self) -> list[Json]:
        return self._ui("select")

    @property
    def errors(self) -> list[Json]:
        """What extensions threw."""
        return [event for event in self.events if event["type"] == "extension_error"]

    def _ui(self, method: str) -> list[Json]:
        return [event for event in self.events if event.get("method") == method]

    def _write(self, line: Json) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError, ValueError):  # the wait that follows reports Pi's end
            self.process.stdin.write(json.dumps(line).encode() + b"\n")
            self.process.stdin.flush()

    def _read(self) -> None:
        assert self.process.stdout
        try:
            for line in self.process.stdout:
                event = json.loads(line)
                if event.get("method") == "select":
                    threading.Thread(target=self._answer, args=(event,), daemon=True).start()
                with self._changed:
                    self.events.append(event)
                    self._changed.notify_all()
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _answer(self, dialog: Json) -> None:
        choice = self.choose(dialog["title"], dialog["options"])
        answer = {"cancelled": True} if choice is None else {"value": choice}
        self._write({"type": "extension_ui_response", "id": dialog["id"], **answer})
