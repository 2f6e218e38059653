"""The search terms of a text, in any script."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana, Han. Hangul joins particles to them.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # \w leaves out vowel signs
_WORD = re.compile(rf"[\w{_MARKS}]+(?:(?:(?<=\d)\.(?=\d)|['’](?=[a-z]{{1,2}}\b))\w+)*")
_SCRIPT_RUN = re.compile(rf"([{_UNSPACED}]+)|[^{_UNSPACED}]+")
_SUBWORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+(?:\.\d+)*")
_CLITIC = re.compile(r"['’].*")
MAX_WORD_CHARS = 64

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren as at be because been before being below between both
    but by can cannot cant could couldn d did didn didnt do does doesn doesnt doing don dont down during each else few
    for from further had hadn has hasn have haven having he her here hers him his how i if im in into is isn isnt it
    its itself ive just let lets ll m me might mine more most must my myself no nor not now of off on once only or
    other our ours out over own re s same shall she should shouldn so some such t than that thats the their theirs them
    then there these they this those through to too under until up us ve very was wasn we were weren what whats when
    where which while who whom whose why will with won wont would wouldn you your yours""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Stems without stop words. An identifier gives its parts and itself; unspaced text gives its pairs of letters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return list(chain.from_iterable(map(_word_terms, _WORD.findall(text))))


@lru_cache(maxsize=20_000)
def _word_terms(word: str) -> tuple[str, ...]:
    word = _CLITIC.sub("", word[: MAX_WORD_CHARS * 4])
    if word.isascii():
        word = word[:MAX_WORD_CHARS]
        parts = _SUBWORD.findall(word)
        return _stems([*parts, word.replace("_", "")] if len(parts) > 1 else parts)
    found: list[str] = []
    for run in _SCRIPT_RUN.finditer(word):
        if run[1]:
            found += ["".join(pair) for pair in pairwise(run[1])] or [run[1]]
        elif run[0].isascii():
            found += _word_terms(run[0])
        else:
            found += _stems(run[0][:MAX_WORD_CHARS].split("_"))
    return tuple(found)


def _stems(words: list[str]) -> tuple[str, ...]:
    kept = [word for word in map(str.casefold, words) if word and word not in STOP_WORDS]
    return tuple(Stemmer.Stemmer("english", 0).stemWords(kept))  # a stemmer is cheap, and not safe to share
