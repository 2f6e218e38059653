"""Each gate's verdict without Laya.

`keep` looks for the English in which people state a lasting rule or a decision. What it accepts stands in every
working set, so it misses a rule sooner than it keeps a one-off order.
"""

import re

from pi_session_memory.decisions.gates import Keep, Question, Select, Verdict

# The p of each kind of sentence. They rank the kinds, and only the first two are accepted.
_MARKED, _WORDED, _PLAIN, _PASSING = 0.9, 0.7, 0.2, 0.05

_SENTENCE = re.compile(r"(?<=[.!?])\s|\n")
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
    (?:we|i)(?:ve| have)? (?:decided|agreed|settled on|chose|standardi[sz]ed on)|(?:the|final) decision(?: is|(?=:))
    (?:were|we are) (?:going|sticking|staying) with|(?:lets|well|we will) (?:settle|standardi[sz]e) on
""")
_ONE_OFF = _any(r"""
    yet|for now|right now|just now|for (?:a|the) (?:sec|second|moment|minute|bit)|(?:this|that) (?:time|once|one|run)
    today|tonight|tomorrow|yesterday|this (?:morning|afternoon)|temporar\w+|real quick|until|till|while (?:i|im|it|its)
    for (?:this|that)(?! (?:project|repo|codebase|app|service|team))|never ?mind|maybe|perhaps|i (?:guess|wonder)|not sure
""")
_ASKING = re.compile(r"(?:why|what|whats|how|where|which|who|(?:should|shall|can|could|would|do|did) (?:we|i|you))\b")
# Orders that end with the turn, and talk about the conversation.
_PASSING_VERB = (
    r"(?:worry|bother|mind|know|think|understand|see|care|get|panic|be|tell me (?!\w+ \w+ unless)|forget|stop|wait|answer"
    r"|remember|like|have|need|want|ask me|start|do (?:it|that|this|anything)|\w+ed|seen|heard|said|saw|thought|been|had"
    r"|gonna|going|got|happens|works|fails|the|a|an)\b"
)
_OPENS_RULE = _any(rf"""
    (?:dont|do not|never|always)(?: ever)? (?!{_PASSING_VERB})\w+ (?!(?:it|that|this|them|those|anything)\W*$)\S+
    (?:never|always) (?!{_PASSING_VERB})\w+|avoid \w+|prefer \w+|only (?:ever|use) \w+|stick (?:to|with) \w+
    (?:stop|quit) (?:using|adding|putting|writing|creating|touching|editing|committing|pushing|asking) \w+
    (?:lets |well |we will )?(?:use|go with) (?!(?:it|that|this|them|those|these|your|whatever|the (?:other|same))\b)(?!.{{0,60}} to (?:find|see|check|look|debug|figure|search|get|show)\b)\S+
    we (?:only |always |never |dont |do not )?(?:use|support|target|allow|prefer) \w+|we (?:always|never) (?!{_PASSING_VERB})\w+
    i (?:always |much |really )?prefer \w+|i (?:never|only|always|would only|dont ever) want \w+
    no (?!(?:more )?(?:idea|clue|need|luck|worries|problem|rush|thanks|way|change|errors?|output|difference|dice|code|wait)\b)(?:more \S+|.{{1,40}} (?:ever|anywhere|allowed|please|in (?:this|the|our) (?:repo|project|codebase)))
    (?:whenever|every time|any ?time) you \w+
    keep (?!(?:it|that|this|going|them)\b).{{1,40}} (?:under|below|out of|compatible|in sync|free of)
""")
_STATES_RULE = _any(r"""
    must (?!have (?:been|\w+ed|\w+en)|be (?:a|an|the|some\w*)\b)\w+|mustnt|(?<!that )(?<!this )should (?:never|always|only)
    (?:is|are) (?:off[ -]limits|forbidden|banned|mandatory|not allowed)|(?:isnt|arent) allowed
    (?:has|have|needs?) to (?:always|stay|remain)|(?:every|all|each) .{1,40} (?:needs?|has to|have to|should)
""")


def default_verdict(question: Question) -> Verdict:
    if isinstance(question, Keep):
        p = max(map(_lasting, _SENTENCE.split(question.text.lower().replace("'", "").replace("’", ""))))
        return Verdict(p, p >= _WORDED, "default")
    # Every note stays eligible for selection; nothing is hidden or inferred.
    return Verdict(0.5, True, "default") if isinstance(question, Select) else Verdict(0.0, False, "default")


def _lasting(sentence: str) -> float:
    clauses = [_OPENING.sub("", clause, count=1) for clause in _CLAUSE.split(" ".join(sentence.split()))]
    first = next(filter(None, clauses), "")
    asks = sentence.rstrip().endswith("?") or _ASKING.match(first)
    if _LASTING.search(sentence) and (not asks or _LASTING.match(first)):
        return _MARKED
    if asks or _ONE_OFF.search(sentence):
        return _PASSING
    return _WORDED if _STATES_RULE.search(sentence) or any(map(_OPENS_RULE.match, clauses)) else _PLAIN
