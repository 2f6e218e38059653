"""How an entry is named in all that we show: `msg:ID` in the open session, `TAG:ID` in another, `pin:ID` for a pin."""

import re
import string
from functools import lru_cache

import msgspec

from pi_session_memory.history.events import digest

PIN = "pin"
_OWN = "msg"
_LABELLED = re.compile(r"\[((?:msg|pin|[g-z][a-z0-9]{3}):[\w-]+) ")


class Ref(msgspec.Struct, frozen=True):
    session: str  # its tag; empty for the open session
    entry: str

    def __str__(self) -> str:
        return f"{self.session or _OWN}:{self.entry}"

    @property
    def source(self) -> str:
        """The form in JSON and in stored blocks, where the open session's ids are bare."""
        return str(self) if self.session else self.entry

    @classmethod
    def parse(cls, typed: str) -> "Ref":
        session, _, entry = typed.strip().strip("[]#").rpartition(":")
        return cls("" if session == _OWN else session, entry)


@lru_cache(maxsize=8192)
def session_tag(session_id: str) -> str:
    """Four characters, of which the first is no hexadecimal digit."""
    number, alphabet = abs(digest(session_id)), string.ascii_lowercase + string.digits
    return string.ascii_lowercase[6 + number % 20] + "".join(alphabet[(number >> shift) % 36] for shift in (8, 24, 40))


def labelled_sources(text: str) -> list[str]:
    """The sources that the labels in some output of ours name."""
    return list(dict.fromkeys(Ref.parse(label).source for label in _LABELLED.findall(text)))
