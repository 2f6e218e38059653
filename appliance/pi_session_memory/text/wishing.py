"""How much a sentence reads as a wish about the way to work. The words are English; other text counts as neutral."""

import re

from pi_session_memory.text.conversation import asks, is_for_once, subject
from pi_session_memory.text.lasting import has_lasting_cue
from pi_session_memory.text.sentences import sentences
from pi_session_memory.text.terms import terms

# The steps of any task. To order them again and again says nothing about how they should be done.
ROUTINE = frozenset(
    terms(
        """address branch build change code comment commit deploy error fail failure file implement include issue merge
        open plan pr pull push rebase release request review submit test update"""
    )
)

_MANNER = re.compile(
    r"\b(?:always|never|don['’]?t|do not|no|without|avoid|stop|must|should(?:n['’]t)?|supposed to|make sure|ensure"
    r"|remember|prefer|rather|instead|use|using|keep|only|first|before|after|whenever|every|each|as usual)\b",
    re.IGNORECASE,
)
_PERMISSION = re.compile(
    r"\b(?:you (?:may|can|are allowed|have (?:my )?permission)(?! not|['’]t| never)|feel free|go ahead"
    r"|(?:ok|okay|fine|safe) (?:for you )?to)\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"\b(?:can|could|would|will) (?:you|we)\b|\bplease\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;:]\s|[、，；]|\s(?:and|but|then|so|since|because|[-–—])\s", re.IGNORECASE)
_LINK = re.compile(r"(?:\w+:/|~|(?<!\S))/[!-~]+")  # or an absolute path
_ONE_THING = re.compile(r"://|#\d|\s@\w")  # a link, an issue or an attached file
_GRAMMAR = re.compile(r".?[\u3040-\u309f].?|.|\d{2,3}")  # Japanese endings, single letters and small numbers


def wishfulness(sentence: str) -> float:
    """1 for a plain request. 0 for a permission, an order that says it is for once, a heading or a slash command."""
    passing = _PERMISSION.search(sentence) or is_for_once(sentence)
    if passing or sentence.endswith(":") or sentence.startswith(("/", "#", "@", "<", "[")):
        return 0.0
    if asks(sentence) and not _REQUEST.search(sentence):
        return 0.4
    worth = 3.0 if has_lasting_cue(sentence) else 2.0 if says_how(sentence) else 1.0
    return worth / 4 if _ONE_THING.search(sentence) else worth


def is_order(text: str) -> bool:
    """A question is one only if it asks for something to be done, as "can you commit?" does."""
    return all(not asks(sentence) or _REQUEST.search(sentence) for sentence in sentences(text))


def says_how(text: str) -> bool:
    return _MANNER.search(text) is not None


def clauses(sentence: str) -> list[tuple[str, list[str]]]:
    """Those that name something, each with its subject."""
    named = ((clause, subject(clause)) for clause in _CLAUSE_END.split(_LINK.sub("", sentence)))
    found = ((clause, [term for term in some if not _GRAMMAR.fullmatch(term)]) for clause, some in named)
    return [(clause, some) for clause, some in found if some]
