"""Each gate's verdict without Laya.

`keep` looks for the English in which people state a lasting rule or a decision. What it accepts stands in every
working set, so it misses a rule sooner than it keeps a one-off order.
"""

import re

from pi_session_memory.notes.gates.questions import Keep, Question, Select, Verdict

# The p of each kind of sentence. They rank the kinds, and only the first two are accepted.
_MARKED, _WORDED, _PLAIN, _PASSING = 0.9, 0.7, 0.2, 0.05

_SENTENCE = re.compile(r"(?<=[.!?])\s|\n")
_LIST_START = re.compile(r":\s*\n\s*(?:[-*]|\d+[.)]) ")  # "never:" goes on in its first item
_CLAUSE = re.compile(r"[,;:]\s|\s[-–—]+\s|\s(?:but|so|and(?= (?:dont|do not|never|always|no)\b))\s")
_OPENING = re.compile(
    r"(?:\W|\d+[.)]|(?:ok|okay|alright|oh|ah|ugh|omf?g|hey|yes|yeah|nah|nope|and|but|so|also|please|pls|plz|btw|fyi"
    r"|actually|just|then|again|dude|seriously|remember|note)\b)*"
)


def _any(pattern: str) -> re.Pattern[str]:
    """One alternative a line, each matched as whole words."""
    return re.compile(rf"\b(?:{'|'.join(line.strip() for line in pattern.strip().splitlines())})\b")


_LASTING = _any(r"""
    from (?:now|here|today) on|going forward|henceforth|in future|from this point|at all times|under no circumstances
    as a (?:general )?rule|(?:house|ground|golden|new|general|hard|standing) rules?|rule of thumb
    (?:our|the) (?:rule|convention|policy) (?:here )?is|for future reference|keep in mind|remember that
    for the rest of (?:the|this) (?:session|project)
    (?:we|i)(?:ve| have)? (?:decided(?! nothing)|agreed|settled on|chose|standardi[sz]ed on)
    (?:the|final) decision(?: is|(?=:))
    (?:were|we are) (?:going|sticking|staying) with|(?:lets|well|we will) (?:settle|standardi[sz]e) on
""")
_PROJECT = "(?:project|repo|codebase|app|service|team)"
_ONE_OFF = _any(rf"""
    yet|for now|right now|just now|for (?:a|the) (?:sec|second|moment|minute|bit)|(?:this|that) (?:time|once|one|run)
    today|tonight|tomorrow|yesterday|this (?:morning|afternoon)|temporar\w+|real quick
    until|till|while (?:i|im|it|its)
    for (?:this|that)(?! {_PROJECT})|never ?mind|maybe|perhaps|i (?:guess|wonder|suppose)|not sure|it says|before i
""")
_AT_HAND = re.compile(r"this (?:plan|change|fix|commit|pr|patch|draft|task|step) (?:must|should|has to)\b")
_ASKING = re.compile(r"(?:why|whats?|how|where|which|who|(?:should|shall|can|could|would|do|did) (?:we|i|you))\b")
# Orders that end with the turn, and talk about the conversation.
_PASSING_VERB = _any(r"""
    worry|bother|mind|know|think|understand|see|care|get|panic|be|tell me|forget|stop|wait|answer|remember|like|have
    need|want|start|do (?:it|that|this|anything)|(?!embed)\w+ed|seen|heard|said|saw|thought|been|had|gonna|going|got
    \w+[^s\W]s|the|a|an
""").pattern
_NO_CHOICE = _any(r"""
    it|that|this|them|those|these|your|whatever|cases?|the (?:other|same|first|second|last)
    .{0,60} to (?:find|see|check|look|debug|figure|search|get|show|list|count|compare)
""").pattern
_NO_BAN = "(?:idea|clue|need|luck|worries|problem|rush|thanks|way|change|error|output|difference|sign|trace|match)"
_OBJECT = r"(?!(?:it|that|this|them|those|anything)\W*$)\S+"
# After another clause, a bare "don't" mostly limits the task at hand: "make it dimmer, don't change the layout".
_FORBIDS = _any(rf"(?:dont|do not) (?!{_PASSING_VERB}|\w+ the whole)\w+ {_OBJECT}")
_OPENS_RULE = _any(rf"""
    (?:dont|do not) (?:ever \w+|\w+ (?:.{{1,60}} )?(?:without|unless|anywhere|ever|by hand))
    (?:never|always) (?!{_PASSING_VERB}|it\b)\w+|avoid \w+|prefer \w+|only (?:ever|use) \w+|stick (?:to|with) \w+
    (?:stop|quit) (?:using|adding|putting|writing|creating|touching|editing|committing|pushing|asking) \w+
    (?:lets |well |we will )?(?:use|go with) (?!{_NO_CHOICE})\w+
    we (?:only |dont |do not )?(?:use|support|target|allow|prefer) \w+|we (?:always|never) (?!{_PASSING_VERB})\w+
    i (?:always |much |really )?prefer \w+|i (?:never|only|always|would only|dont ever) want \w+
    no (?!{_NO_BAN}).{{1,40}} (?:ever|anywhere|allowed|in (?:this|the|our) {_PROJECT})
    (?:whenever|every time|any ?time) you \w+|(?:every|all|each) .{{1,40}} (?:needs?|has to|have to|should)
    keep (?!(?:it|that|this|going|them)\b).{{1,40}} (?:under|below|out of|compatible|in sync|free of)
""")
_STATES_RULE = _any(r"""
    (?<!\bit )(?<!that )(?<!this )must (?!have (?:been|\w+e[dn])\b|be (?:a|an|the|some\w*)\b)\w+
    (?<!\bit )(?<!that )(?<!this )should (?:never|always)
    mustnt|(?:is|are) (?:off[ -]limits|forbidden|banned|mandatory|not allowed)|(?:isnt|arent) allowed
    (?:has|have|needs?) to (?:always|stay|remain)
""")


def default_verdict(question: Question) -> Verdict:
    if isinstance(question, Keep):
        text = _LIST_START.sub(" ", question.text.lower().replace("'", "").replace("’", ""))
        p = max(map(_lasting, _SENTENCE.split(text)))
        return Verdict(p, p >= _WORDED, "default")
    # Every note stays eligible for selection; nothing is hidden or inferred.
    return Verdict(0.5, True, "default") if isinstance(question, Select) else Verdict(0.0, False, "default")


def _lasting(sentence: str) -> float:
    clauses = [_OPENING.sub("", clause, count=1) for clause in _CLAUSE.split(" ".join(sentence.split()))]
    first = next(filter(None, clauses), "")
    asks = sentence.rstrip().endswith("?") or _ASKING.match(first)
    if _LASTING.search(sentence) and (not asks or _LASTING.match(first)):
        return _MARKED
    if asks or _ONE_OFF.search(sentence) or _AT_HAND.match(first):
        return _PASSING
    worded = _FORBIDS.match(first) or _STATES_RULE.search(sentence) or any(map(_OPENS_RULE.match, clauses))
    return _WORDED if worded else _PLAIN
