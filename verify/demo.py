"""One prompt as the provider gets it: after a compaction without memory and with it, then in a new session."""

import shutil
import textwrap

import click
from huggingface_hub.constants import HF_HUB_CACHE

from deploy import ROOT
from deploy.shell import Stop, say
from pi_session_memory.errors import ModelError
from pi_session_memory.models.files import fetch
from pi_session_memory.models.pins import PINS
from verify.harness import example
from verify.harness.pi import Options, Pi
from verify.harness.provider import Provider, Request, text_of

FOLDER = ROOT / "build" / "demo"


def main() -> None:
    try:
        fetch(PINS.embedder)
    except ModelError as error:
        say(f"{error}; the demo goes on with BM25 alone")
    shutil.rmtree(FOLDER, ignore_errors=True)
    session = example.record(FOLDER / "session.jsonl")
    click.secho("\nA session in real Pi, with a scripted model. The user said:", bold=True)
    for prompt in example.TURNS:
        click.echo(f"  > {prompt}")
    click.echo(f"Pi then compacted it, and saved it as {session.relative_to(ROOT)}.")

    found = {}
    cases = {
        "Without memory": Options(memory=False, session=shutil.copyfile(session, FOLDER / "home" / "without.jsonl")),
        "With memory": Options(session=shutil.copyfile(session, FOLDER / "home" / "with.jsonl")),
        "With memory, in a new session": Options(home=FOLDER / "home"),
    }
    for title, options in cases.items():
        options.env = {"HF_HUB_CACHE": HF_HUB_CACHE}
        with Provider() as provider, Pi(provider, options) as pi:
            request = example.ask(pi) if options.memory else pi.prompt(example.QUESTION)
        click.secho(f"\n{title}, the next request holds (after the system prompt):", bold=True)
        _show(request)
        found[title] = example.ANSWER in request.text

    click.secho(f"\nIs {example.ANSWER} in the request?", bold=True)
    for title, present in found.items():
        click.echo(f"  {title}: {'yes' if present else 'no'}")
    if list(found.values()) != [False, True, True]:
        raise Stop(f"the demo did not go as it should: {'; '.join(pi.warnings) or 'Pi gave no warning'}")


def _show(request: Request) -> None:
    for message in request.messages[1:]:
        lines = text_of(message).replace(example.ANSWER, click.style(example.ANSWER, fg="green", bold=True))
        click.echo(f"  {message['role']:<10}" + textwrap.indent(lines, " " * 12).lstrip())
