"""The real worker behind a pipe that misbehaves as the JSON file named in argv says at that moment."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

orders = Path(sys.argv[1])
worker = subprocess.Popen(
    [sys.executable, "-m", "pi_session_memory", "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
)
methods = {}
writing = threading.Lock()


def forward():
    for line in sys.stdin.buffer:
        call = json.loads(line)
        methods[call["id"]] = call["method"]
        worker.stdin.write(line)
    worker.stdin.close()


def send(line, delay=0):
    time.sleep(delay)
    with writing:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


threading.Thread(target=forward, daemon=True).start()
for line in open(worker.stdout.fileno(), "rb", closefd=False):  # noqa: SIM115
    match json.loads(orders.read_text() or "{}").get(methods.get(json.loads(line)["id"])):
        case "garbage":
            send(b'\xff\x00{"v": [[[\n')
        case "noise":
            send(b"Welcome to this host\n" + line)
        case "half":
            send(line[: len(line) // 2])
        case "wrong":
            send(json.dumps({**json.loads(line), "result": {"projections": [{"pieces": 7}]}}).encode() + b"\n")
        case float(delay):
            threading.Thread(target=send, args=(line, delay), daemon=True).start()
        case _:
            send(line)
