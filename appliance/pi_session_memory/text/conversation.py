"""How people talk to an agent, and how it talks back. The words are English; the shapes hold in any language."""

import re
from functools import lru_cache

from pi_session_memory.text.terms import terms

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
_INQUIRY = re.compile(r"(?:(?:so|and),? )?(?:what|which|where|who|when)\b(?! about| if)[^.!?\n]*\?", re.IGNORECASE)
_ASSENT = re.compile(r"\W*(?:yes|yep|yeah|yup|sure|agreed|go ahead|do it|sounds good)\b", re.IGNORECASE)
_REJECTION = re.compile(
    r"\W*(?:no|nope|nah|not(?! sure)|don['’]?t|let['’]s not|still|same|wrong|neither"
    r"|(?:that|this|it)(?:['’]s not| (?:did|does|is|was|wo)(?:n['’]?t| not)))\b",
    re.IGNORECASE,
)
_NO_AVAIL = re.compile(
    r"\b(?:no (?:difference|change|effect|luck)|(?:n['’]?t|not) (?:help|fix|work|the (?:cause|problem|issue))\b"
    r"|rule[sd] (?:\w+ ){0,3}out|nothing changed|(?:was|is) wrong"
    r"|still (?!pass|work|hold|need|has|is|does)\w+(?:s|ing)\b|still broken|same (?:error|result))",
    re.IGNORECASE,
)
_REVERSAL = re.compile(
    r"\b(?:after all|changed? (?:my|our|their) minds?|change of plans?|second thoughts?|never ?mind|scratch that"
    r"|(?:forget|ignore|disregard) (?:what i|that|my|the (?:earlier|last|previous))|take (?:that|it) back"
    r"|no longer (?:appl|hold|need)\w+|(?:is|are) (?:now )?(?:lifted|revoked|fair game)"
    r"|(?:make|change|switch) (?:that|it|them|those)\b.{1,40}\binstead|that \w+ (?:is|was) (?:over|off|gone))\b",
    re.IGNORECASE,
)
_FOR_ONCE = re.compile(
    r"\b(?:this (?:once|time)|just once|for (?:now|today)|(?:just|only) today|today only|(?:just|only) for this"
    r"|(?:for|in) this (?:task|session)|(?:as|is|['’]s|mak(?:e|ing)) (?:an exception|a one[- ](?:time|off))"
    r"|one[- ](?:time|off) (?:only|exception))\b",
    re.IGNORECASE,
)
# Gateways pass errors on as ordinary replies, and models refuse in them.
_NO_ANSWER = re.compile(
    r"""<think|\A(?:[{<]|\W*(?:\w*[ ]?(?:error|exception)\W*[:(\d]|[45]\d\d\b|rate[ ]limit|none\W*\Z
    |(?:i(?:.m|[ ]am)[ ])?sorry|i[ ](?:can.?t|cannot|won.t|apologi)
    |i(?:.m|[ ]am)[ ](?:unable|not[ ]able)|as[ ]an[ ]ai))""",
    re.IGNORECASE | re.VERBOSE,
)
_VALUE = re.compile(r"(?<![\w.])v?(\d+(?:[.:]\d+)+|\d{2,})(?!\.\d)", re.ASCII)


@lru_cache(maxsize=2048)  # each prompt is compared with the same earlier messages
def subject(text: str) -> tuple[str, ...]:
    """The distinct terms of `text` that name something."""
    found = dict.fromkeys(terms(text))
    return tuple(term for term in found if term not in SMALL_TALK and not (len(term) == 1 and term.isascii()))


def names_something(text: str) -> bool:
    """Whether `text` names something by itself, unlike "no, the second one"."""
    return any(word[0] not in _EMPTY and len(word[0]) > 1 for word in re.finditer(r"\w+", text.lower()))


def narrates(text: str) -> bool:
    """Whether an assistant only announces its next step."""
    return text.endswith(":") or _NARRATION.match(text) is not None


def asks(text: str) -> bool:
    return text.rstrip(' \n*_)"').endswith(("?", "？"))


@lru_cache(maxsize=2048)
def only_inquires(text: str) -> bool:
    """Whether `text` is one question after a fact. "What about Redis?" and "Can we use Redis?" propose something."""
    return _INQUIRY.fullmatch(text.strip()) is not None


def is_tentative(text: str) -> bool:
    """Whether `text` reads as a guess or a proposal."""
    return _TENTATIVE.search(text) is not None


def rejects(text: str) -> bool:
    """Whether a message opens by turning down what came before it, or by reporting that it did not help."""
    return _REJECTION.match(text) is not None or was_in_vain(text[:120])


def is_verdict(text: str) -> bool:
    """Whether a message opens by accepting or rejecting what came before it."""
    return _ASSENT.match(text) is not None or rejects(text)


def was_in_vain(text: str) -> bool:
    return _NO_AVAIL.search(text) is not None


@lru_cache(maxsize=2048)
def reverses(text: str) -> bool:
    """Whether `text` says that it takes something back, which it need not name."""
    return _REVERSAL.search(text) is not None


def is_for_once(text: str) -> bool:
    """Whether `text` limits something to the present occasion, unlike "run it only once" or "throw an exception"."""
    return _FOR_ONCE.search(text) is not None


def is_no_answer(reply: str) -> bool:
    """Whether a model's reply is an error, a refusal or bare reasoning."""
    return _NO_ANSWER.search(reply) is not None


def values(text: str) -> set[str]:
    """Its numbers, versions and times."""
    return set(_VALUE.findall(text))


def telling_values(text: str) -> set[str]:
    """Those of three characters or more: a shorter number recurs by chance."""
    return {value for value in values(text) if len(value) > 2}
