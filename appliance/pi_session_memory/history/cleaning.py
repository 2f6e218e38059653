"""Text on its way in: made well-formed, with its credentials masked."""

import json
import re

from pi_session_memory.text.fingerprints import fingerprint
from pi_session_memory.text.masking import MASK, mask, mask_argument, masked_at, secret_spans

SHORTEST_SECRET = 8
LONGEST_SECRET = 500

# A password such as "postgres" is masked where it is named as one. Masking it everywhere would eat the word.
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]{0,11}(?:[-_. ][a-z]{1,12})?|[A-Z_]+|\d+")


class Cleaner:
    """Remembers what it masked, as fingerprints, so that a repeat with nothing to mark it can be masked too."""

    def __init__(self) -> None:
        self.secrets: dict[str, None] = {}

    def text(self, text: str) -> str:
        text = well_formed(text)
        spans = secret_spans(text)
        for start, end in spans:
            self._remember(text[start:end])
        return masked_at(text, spans)

    def argument(self, name: str, value: str) -> str:
        """A tool's argument, whose name may be all that marks it as a credential."""
        if len(value) <= LONGEST_SECRET and "\n" not in value and mask_argument(name, well_formed(value)) == MASK:
            self._remember(well_formed(value))
            return MASK
        return self.text(value)

    def _remember(self, secret: str) -> None:
        distinctive = len(secret) <= LONGEST_SECRET and MASK not in secret and not _PLAIN_WORDS.fullmatch(secret)
        if distinctive and (found := fingerprint(secret, SHORTEST_SECRET)):
            self.secrets[found] = None


def well_formed(text: str) -> str:
    """JSON can hold half of a surrogate pair; UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def well_formed_json(value: object) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False))


def clean(text: str) -> str:
    return mask(well_formed(text))
