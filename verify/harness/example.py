"""A short working session, played through real Pi. The demo and the verification sessions ask about it."""

import re
import shutil
from pathlib import Path

from verify.harness.pi import Options, Pi, until
from verify.harness.provider import Provider, Reply, Request

RULES = [
    "Never edit anything under src/generated, it is rebuilt from the OpenAPI spec on every release.",
    "From now on, always store money as integer cents, never as floats.",
]
QUESTION = "The invoice migration is failing again. Which constraint did it trip on last time?"
ANSWER = "invoices_tenant_number_key"

FILES = {
    "migrate.log": (
        "applying 0041_add_tenant_column ... done\n"
        "applying 0042_backfill_invoice_numbers ...\n"
        f'ERROR: duplicate key value violates unique constraint "{ANSWER}"\n'
        "DETAIL: Key (tenant_id, number)=(17, INV-2031) already exists.\n"
        "invoice migration aborted, rolled back to 0041\n"
    ),
    "mailer.toml": '[smtp]\nhost = "localhost"\nport = 2525\nretries = 3\n',
}
# What the user types, then what the model replies, request by request.
TURNS = {
    RULES[0]: [Reply("Understood. I will change the spec and regenerate instead.")],
    "Why did last night's invoice migration fail? The log is in migrate.log.": [
        Reply(calls=[("bash", {"command": "cat migrate.log"})]),
        Reply("The backfill gave two invoices of tenant 17 the same number, so step 0042 was rolled back."),
    ],
    RULES[1]: [Reply("Agreed: amounts are whole cents in every table and payload.")],
    "How many times does the mailer retry?": [
        Reply(calls=[("read", {"path": "mailer.toml"})]),
        Reply("Three times, against the local relay."),
    ],
    "Suggest a subject line for the payment reminder email.": [Reply('"A friendly reminder: your payment is due".')],
    "Thanks, that reads well.": [Reply("Glad to hear it.")],
}


def play(pi: Pi) -> None:
    for name, text in FILES.items():
        (pi.project / name).write_text(text, "utf-8")
    replies = (reply for turn in TURNS.values() for reply in turn)
    pi.provider.script = lambda request: next(replies, None) if request.is_turn else None
    for prompt in TURNS:
        pi.prompt(prompt)


def ask(pi: Pi) -> Request:
    # A person takes seconds to type. We let the worker start, so that a slow machine shows what a fast one does.
    pi.command("/memory search invoice")
    return pi.prompt(QUESTION)


def indexed(pi: Pi) -> str:
    """The status, once the project's other sessions have their terms and vectors."""
    done = re.compile(r"Sessions: ([1-9]\d*) of \1 others indexed, (\d+) of \2 embedded")
    until(lambda: done.search(pi.command("/memory status")), "the cache to fill")
    return pi.command("/memory status")


def record(path: Path) -> Path:
    """Save the session at `path`, compacted, as Pi writes it with no extension."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with Provider() as provider, Pi(provider, Options(memory=False, home=path.parent / "home")) as pi:
        play(pi)
        pi.compact()
        return Path(shutil.copy(pi.session_file(), path))
