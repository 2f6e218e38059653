"""What in an assistant's reply a message answers: the items of a list that it picks, or the closing question."""

import re

from pi_session_memory.text.conversation import asks, is_tentative, is_verdict, subject, was_in_vain
from pi_session_memory.text.sentences import Span, runs, sentence_spans, sentences

SHORT_CHARS = 160  # a longer message stands by itself, unless it opens with a yes or a no
TERSE_CHARS = 40  # in any language, so few may pick from a list
ITEM_CHARS = 320
CLOSING_CHARS = 600  # the end of a reply, where its question is looked for
CLOSING_SENTENCES = 3
WHOLE_CHARS = 280  # in a text this short, any sentence may qualify the others

_LABELLED = re.compile(
    r"^[ \t#*|(-]{0,8}(?:(?i:option|step) )?(\d{1,2}|[A-Ha-h])(?:[.):*]+\s|[：、．]| \|| [—–-] )", re.MULTILINE
)
_BULLET = re.compile(r"^[-*•] ", re.MULTILINE)
_LABEL = r"(\d{1,2}|[A-H](?! (?!and|or|please|then)[a-z])|[b-h]|a(?=\W*\Z))(?![0-9A-Za-z'’%-]|[.:]\d)"
_ITEM = "item|option|step|point|finding|problem|issue|suggestion|idea|approach"
_NAMED = re.compile(rf"(?:\b(?i:number|no\.|{_ITEM}) ?|#){_LABEL}")
_TAKE_UP = "do|fix|try|take|tackle|handle|address|apply|implement|skip|with|for|on to"
_ORDERED = re.compile(rf"(?:\A\W*|\b(?i:{_TAKE_UP}) ){_LABEL}(?:[.,:)]| *(\w*))")
_BARE = re.compile(rf"(?<![0-9A-Za-z.:'’-]){_LABEL}")
_PLACES = {"first": 0, "former": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1, "latter": -1}
_ORDINAL = re.compile(
    rf"\b({'|'.join(_PLACES)})(?: (?:one|{_ITEM})\b|(?<=former)|(?<=latter))"
    rf"|\bthe ({'|'.join(_PLACES)})(?=\W*\Z|[,.])",
    re.IGNORECASE,
)

Pick = str | int  # an item's label, or its place in the list


def picks(message: str, *, asked: bool = False) -> list[Pick]:
    """As in "option 2", "the latter" or "1 and 3". When a question was `asked`, "la 2" counts too."""
    if len(message) > SHORT_CHARS:
        return []
    counts_nothing = any(not subject(after) for _, after in _ORDERED.findall(message))  # unlike "do 3 retries"
    points = _NAMED.search(message) or counts_nothing or len(subject(_BARE.sub("", message))) <= 2 * asked
    labels = [label.upper() for label in _BARE.findall(message)] if points else []
    return [*labels, *(_PLACES["".join(words).lower()] for words in _ORDINAL.findall(message))]


def listed(reply: str) -> dict[str, Span]:
    """The items of the last list in `reply`, by their labels. Bullets count only where nothing is numbered."""
    starts: dict[str, int] = {}
    for item in _LABELLED.finditer(reply):
        starts = {} if item[1].upper() in starts else starts
        starts[item[1].upper()] = item.start()
    if len(starts) < 2:
        starts = {f"-{nth}": bullet.start() for nth, bullet in enumerate(_BULLET.finditer(reply))}
    if len(starts) < 2:
        return {}
    *_, last = starts.values()
    ends = [*list(starts.values())[1:], (reply + "\n\n").index("\n\n", last)]
    return {label: (start, end) for (label, start), end in zip(starts.items(), ends, strict=True)}


def picked(reply: str, wanted: list[Pick]) -> list[Span]:
    items = dict[Pick, Span](listed(reply).items() if wanted else ())
    spans = list(items.values())
    items |= {place: spans[place] for place in _PLACES.values() if spans and place < len(spans)}
    return sorted({_opening(reply, *items[pick]) for pick in wanted if pick in items})


def answered(reply: str, message: str) -> list[Span]:
    verdict, short = is_verdict(message), len(message) <= SHORT_CHARS
    if not (verdict or short) or message.startswith("/"):
        return []
    start = max(0, len(reply) - CLOSING_CHARS)
    whole = list(sentence_spans(reply, start))[bool(start) :]  # the first may be the end of one
    last = [span for span in whole if reply[slice(*span)].strip()][-CLOSING_SENTENCES:]
    questions = [span for span in last if asks(reply[slice(*span)])]
    wanted = picks(message, asked=bool(questions))
    if spans := picked(reply, wanted):
        return spans
    leans = verdict or bool(wanted) or len(subject(message)) <= 1
    if not (leans or len(message) <= SHORT_CHARS // 2) or (not verdict and any(map(asks, sentences(message)))):
        return []
    offers = questions or [span for span in last if leans and is_tentative(reply[slice(*span)])]
    if not offers:
        return []
    start, end = offers[0][0], offers[-1][1]
    first = min(listed(reply).values(), default=(start, end))[0]
    if not verdict and len(message) <= TERSE_CHARS and 0 < end - first <= CLOSING_CHARS:
        start = min(start, first)
    if start == offers[0][0] and len(subject(reply[start:end])) <= 1:  # "Shall I?" needs the sentence before it
        start = max((before for before, _ in last if before < start), default=start)
    return [(start, end)]


def outcome(reply: str) -> Span:
    """What a closing `reply` says came of an attempt: that it was in vain, or else however it opens."""
    if len(reply) <= WHOLE_CHARS:
        return 0, len(reply)
    spans = list(sentence_spans(reply))
    first = next((span for span in spans if span[1] > TERSE_CHARS), spans[0])  # past a heading or a "Done."
    return _opening(reply, *next((span for span in spans if was_in_vain(reply[slice(*span)])), (0, first[1])))


def _opening(reply: str, start: int, end: int) -> Span:
    """As many whole sentences as fit."""
    stops = [stop for _, stop in sentence_spans(reply, start, end) if 8 < stop - start <= ITEM_CHARS]
    return start, stops[-1] if stops else next(runs(reply, ITEM_CHARS, start, end))[1]
