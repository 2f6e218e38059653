"""Laya's process: `python -m pi_session_memory.notes.gates.child IDLE_SECONDS`. It reads what `process.Child` sends."""

import gc
import os
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import BinaryIO

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import check_checkpoint
from pi_session_memory.models.code import check_laya_code
from pi_session_memory.models.runtime import tune_runtime
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.process import Answer, Crash, Refusal, Request
from pi_session_memory.notes.gates.questions import GATES

_NICENESS = 10


def main(idle_seconds: float) -> None:
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would put session text on disk
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a library prints stays out of the protocol
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        _serve(requests, replies, idle_seconds)
    except Empty:
        pass
    except ModelError as error:
        _send(replies, Refusal(str(error)))
    except Exception as error:
        _send(replies, Crash(type(error).__name__))
    os._exit(0)  # the listener still holds stdin, which an orderly shutdown would wait for


def _listen(requests: SimpleQueue[bytes]) -> None:
    """Only the parent holds our stdin, so it ends when the parent does, however that dies."""
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)


def _serve(requests: SimpleQueue[bytes], replies: BinaryIO, idle_seconds: float) -> None:
    check_laya_code()
    tune_runtime()
    gc.disable()  # loading makes many objects and no garbage
    with ThreadPoolExecutor(1) as pool:
        checking = pool.submit(check_checkpoint)  # hashes while torch is imported
        from pi_session_memory.notes.gates.engine import Engine
        from pi_session_memory.notes.gates.features import verdict
        from pi_session_memory.notes.gates.kernels import chosen

        checkpoint = checking.result()
    calibration = readouts.load(checkpoint)
    if calibration is None:
        raise ModelError(f"{checkpoint.label} has no readouts; run `pi-session-memory setup`")
    engine = Engine(checkpoint.folder, chosen(checkpoint))
    gc.freeze()
    gc.enable()
    while True:
        request = msgspec.json.decode(requests.get(timeout=idle_seconds), type=Request)
        question = msgspec.json.decode(request.question, type=GATES[request.gate])
        found = verdict(calibration.readouts[request.gate], question, engine.read(question))
        _send(replies, Answer(request.id, found))


def _send(replies: BinaryIO, reply: Answer | Refusal | Crash) -> None:
    replies.write(msgspec.json.encode(reply) + b"\n")


if __name__ == "__main__":
    main(float(sys.argv[1]))
