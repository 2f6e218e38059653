"""The few English cues that plainly mark a wish as lasting."""

import re
from functools import lru_cache

_PHRASE = r"\b(?:from now on|from here on|going forward)\b"
# A clause starts after one of these marks or words, and any bullet or space.
_CLAUSE = r"(?:^|[.!?,;:\n]|\b(?:and|but|so|please)\b)[^\w.!?,;:\n]*+"
# After these words, or a verb in -ed or -s, the adverb opens a report: "never seen that", "and always fails".
_REPORT = r"(?:mind|the|an?|been|seen|had|\w+[^e\W]ed|\w+[^su\W]s)\b(?<!embed)"
_CUE = re.compile(rf"{_PHRASE}|{_CLAUSE}(?:always|never|(?:don['’]?t|do not) ever) (?!{_REPORT})\w", re.IGNORECASE)


@lru_cache(maxsize=2048)
def has_lasting_cue(text: str) -> bool:
    return bool(_CUE.search(text))
