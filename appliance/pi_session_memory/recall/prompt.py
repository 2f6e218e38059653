"""What a prompt asks about."""

import re

import msgspec

from pi_session_memory.history.parsing import clean
from pi_session_memory.text.own_words import without_attachments
from pi_session_memory.text.terms import terms

END_CHARS = 1_000  # read at each end of a long prompt: the request comes before what is pasted, or after it
MAX_TERMS = 48

# The words of conversation and of any request. They count in a match, but they are no subject and never unfamiliar.
SMALL_TALK = frozenset(
    terms(
        """actually add agree ahead already alright always amazing another anybody anyone anything anyway approach
        around ask away awesome back bad best better bit brb btw bye came carry check cheers come continue convinced
        cool correct course crap create damn days different done due easy either enough even ever every everything
        exactly excellent explain fair fantastic far feel fine finish first fix forget forward fuck gave get give
        given go goes going gone gonna good got great guess haha half hand hang happen happened happy hello help hey
        hi hm hmm hmmm hold huh idea instead k keep kind kinda knew know last later leave left lgtm like little lol
        look looks lot love made make many maybe mean meant mind minute moment morning move much nah need never next
        nice nobody nope nothing often oh ok okay one ones oops option people perfect please pls point pretty previous
        probably problem proceed properly put quick quite rather ready really recall redo remember remind rest right
        run said saw say sec second see seem seems sense shit since somehow someone something somewhere sorry sound
        sounds start still stop stuff suggest super sure take talk tell thank thanks thing things think third though
        thought thx time today told tomorrow took try ty ugh um understand undo use used using wait want way well went
        whatever whether whole without wonder work works wow write wrong ya yea yeah yep yes yesterday yet yo yup"""
    )
)
_LOOKS_BACK = re.compile(
    r"\b(?:did(?:n['’]?t)?|was(?:n['’]?t)?|were|had|again|earlier|before|originally|still|already|why|same|said|told"
    r"|gave|made|remind|[a-z]{2,}[^e\W]ed)\b",
    re.IGNORECASE,
)


class Query(msgspec.Struct, frozen=True):
    text: str
    terms: list[str]
    subject: list[str]  # the terms that name something
    looks_back: bool  # whether it speaks of the past


def parse(raw: str) -> Query:
    """Cuts before it masks, to bound the time. That is safe because no part of a query is ever stored or shown."""
    text = raw if len(raw) <= 2 * END_CHARS else f"{raw[:END_CHARS]}\n{raw[-END_CHARS:]}"
    text = clean(text).strip()
    found = list(dict.fromkeys(terms(text)))
    if len(found) > MAX_TERMS:
        found = found[: MAX_TERMS // 2] + found[-MAX_TERMS // 2 :]
    subject = [term for term in found if term not in SMALL_TALK and not (len(term) == 1 and term.isascii())]
    return Query(text, found, subject, _LOOKS_BACK.search(text) is not None)


def parse_prompt(raw: str) -> Query:
    return parse(without_attachments(raw))
