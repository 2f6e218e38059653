"""How people talk to an agent, and how it talks back. The words are English; the shapes hold in any language."""

import re

from pi_session_memory.text.sentences import Span, sentence_spans
from pi_session_memory.text.terms import terms

SHORT_REPLY_CHARS = 160
QUESTION_CHARS = 240
LIST_CHARS = 600

# The words of any request. They count in a match, but they are no subject.
SMALL_TALK = frozenset(
    terms(
        """actually add agree ahead already alright always amazing another anybody anyone anything anyway approach
        around ask away awesome back bad best better bit btw bye came carry check cheers come continue cool correct
        course create days different done due easy either enough even ever every everything exactly excellent explain
        fair far feel fine finish first fix forget forward gave get give given go goes going gone gonna good got great
        guess half hand hang happen happened happy hello help hey hi hm hmm hold idea instead keep kind knew know last
        later leave left lgtm like little look looks lot love made make many maybe mean meant mind minute moment
        morning move much nah need never next nice nobody nope nothing often oh ok okay one ones oops option people
        perfect please point pretty previous probably problem proceed properly put quick quite rather ready really
        recall redo remember remind rest right run said saw say sec second see seem seems sense since somehow someone
        something somewhere sorry sound sounds start still stop stuff suggest super sure take talk tell thank thanks
        thing things think third though thought time today told tomorrow took try um understand undo use used using
        wait want way well went whatever whether whole without wonder work works wow write wrong yeah yep yes
        yesterday yet yup"""
    )
)
# Words that answer or point. Fewer than the small talk, in whose words "always ask first" is still a rule.
_EMPTY = frozenset(
    """a again all also always an and any anymore approach b both but c can choose continue d decided do does don dont
    either ever first fine for former forward fourth from future go going good great i in instead is it just keep last
    latter let lets ll more must neither never no nope not now of ok okay on one ones option other pick please prefer
    remember right s same second should so stick sure t take thank thanks that the them then there these third this
    those to touch us use way we were where with yeah yep yes you""".split()  # noqa: SIM905
)

_NARRATION = re.compile(r"(?:(?:now|first|next),? )?(?:let me|let['’]s|i['’]ll|i need to)\b", re.IGNORECASE)
_TENTATIVE = re.compile(
    r"\b(?:likely|probably|perhaps|maybe|possibly|might|(?:could|may) be|suspect|guess|hypothesis|theory|i think"
    r"|seems?|propose|suggest|recommend|(?:we|i) could|shall (?:i|we)|should (?:i|we)|want me to|my plan|the plan)\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\W*(?:no|nope|nah|not|don['’]?t|yes|yep|still|same|wrong|neither|the (?:latter|former)"
    r"|(?:that|this|it) (?:did|does|is|was|wo)(?:n['’]?t| not))\b|.{0,80}\bno (?:difference|change|effect|luck)\b",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"^[ \t#*]{0,8}(?:(?i:option|step) )?(\d{1,2}|[A-E])[.):：、]\W.*", re.MULTILINE)
_POINTER = re.compile(r"(?:\b(?:number|item|option|step|point|no\.|do|fix) ?|#)(\d{1,2}|[A-E])\b(?![.:]\d)", re.I)
_BARE_NUMBER = re.compile(r"(?<![\w.:-])(\d{1,2}|[A-E])(?![0-9A-Za-z]|[.:]\d)")
_ORDINALS = {"first": "1", "former": "1", "second": "2", "latter": "2", "third": "3", "fourth": "4", "fifth": "5"}
_ORDINAL = re.compile(rf"\bthe ({'|'.join(_ORDINALS)})\b(?= one| option| item|\W*\Z|[,.])", re.IGNORECASE)
_VALUE = re.compile(r"(?<![\w.])v?(\d+(?:[.:]\d+)+|\d{2,})(?!\.\d)", re.ASCII)


def subject(text: str) -> list[str]:
    """The distinct terms of `text` that name something."""
    found = dict.fromkeys(terms(text))
    return [term for term in found if term not in SMALL_TALK and not (len(term) == 1 and term.isascii())]


def names_something(text: str) -> bool:
    """Whether `text` names something by itself, unlike "no, the second one"."""
    return any(word[0] not in _EMPTY and len(word[0]) > 1 for word in re.finditer(r"\w+", text.lower()))


def narrates(text: str) -> bool:
    """Whether an assistant only announces its next step."""
    return text.endswith(":") or _NARRATION.match(text) is not None


def asks(text: str) -> bool:
    return text.rstrip(' \n*_)"').endswith(("?", "？"))


def is_tentative(text: str) -> bool:
    """Whether `text` reads as a guess or a proposal."""
    return _TENTATIVE.search(text) is not None


def is_verdict(text: str) -> bool:
    """Whether a message opens by accepting or rejecting what came before it."""
    return _VERDICT.match(text) is not None


def numbered(text: str) -> dict[str, re.Match[str]]:
    """The first line of each item of the last list in `text`, by its number or letter."""
    items: dict[str, re.Match[str]] = {}
    for item in _NUMBERED.finditer(text):
        if item[1] in items:
            items = {}
        items[item[1]] = item
    return items if len(items) > 1 else {}


def picks(text: str) -> list[str]:
    """The items of some list that a short message points at, as in "option 2", "the latter" or "1 and 3"."""
    pointed = [found.upper() for found in _POINTER.findall(text) if found.isdigit() or found.isupper()]
    bare = _BARE_NUMBER.findall(text) if pointed or len(subject(_BARE_NUMBER.sub("", text))) <= 1 else []
    return list(dict.fromkeys([*pointed, *bare, *(_ORDINALS[word.lower()] for word in _ORDINAL.findall(text))]))


def values(text: str) -> set[str]:
    """Its numbers, versions and times."""
    return set(_VALUE.findall(text))


def answered(reply: str, message: str) -> list[Span]:
    """What in an assistant's `reply` a short `message` answers: the items that it picks, or the closing question."""
    if len(message) > SHORT_REPLY_CHARS:
        return []
    items = numbered(reply)
    chosen = picks(message) if items else []
    if spans := sorted(items[pick].span() for pick in chosen if pick in items):
        return [(start, min(end, start + 2 * QUESTION_CHARS)) for start, end in spans]
    last = list(sentence_spans(reply, max(0, len(reply) - QUESTION_CHARS), len(reply.rstrip())))[-2:]
    question = next((span for span in reversed(last) if asks(reply[span[0] : span[1]].rstrip())), None)
    leans = len(subject(message)) <= 1 or is_verdict(message)
    if question is None:
        return last[-1:] if leans and last and is_tentative(reply[last[-1][0] :]) else []
    # A short answer in any language may pick from the list that the question closes.
    first = min((item.start() for item in items.values()), default=question[0])
    start = first if len(reply) - first <= LIST_CHARS and len(message) <= SHORT_REPLY_CHARS // 4 else question[0]
    return [(start, question[1])] if leans or len(message) <= SHORT_REPLY_CHARS // 2 else []
