"""The gates' accuracy, and the fast engine's agreement with stock Laya, measured inside an image."""

import json
from pathlib import Path

import click

from deploy.shell import say
from verify.checks.report import Report
from verify.harness import container

# The benchmark's source comes on stdin: a mounted file may be unreadable to the image's user.
_MEASURE = """
import json, sys
sys.path.append("/tmp")
with open("/tmp/bench_laya.py", "w") as file:
    file.write(sys.stdin.read())
from bench_laya import Judge, agreement, gates_table
found = agreement()
print(json.dumps([gates_table(), Judge().trusts("keep"), found.holds, str(found)]))
"""


def check(report: Report, image: str) -> None:
    say("Running stock Laya beside our engine; that takes minutes")
    source = (Path(__file__).parent.parent / "bench" / "engine.py").read_text("utf-8")
    done = container.inside(image, "-c", _MEASURE, options=["--entrypoint=python"], input=source)
    report.succeeds(done, "stock Laya runs in the image")
    if done.returncode == 0:
        table, trusted, agrees, agreement = json.loads(done.stdout.splitlines()[-1])
        click.echo(table)
        report.check(trusted, "the keep gate is trusted")
        report.check(agrees, agreement)
