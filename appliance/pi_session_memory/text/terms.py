"""The search terms of a text, in any script."""

import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

MAX_WORD_CHARS = 64

_HAN = "\u3400-\u9fff\uf900-\ufaff"
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words; Hangul joins particles to them.
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af{_HAN}"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0eff\u102b-\u103e\u17b4-\u17d3"  # not in \w
_WORD = re.compile(rf"[\w{_MARKS}]+(?:(?:(?<=\d)\.(?=\d)|['’](?=[a-z]{{1,2}}\b))\w+)*")
_SCRIPT_RUN = re.compile(rf"([{_UNSPACED}]+)|[^{_UNSPACED}]+")
_HAN_LETTER = re.compile(f"[{_HAN}]")
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_SUBWORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+(?:\.\d+)*")
_HEX = re.compile(r"(?=.*\d)[0-9a-fA-F]{6,}")
_CLITIC = re.compile(r"['’][a-z]{1,2}\Z")
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

_STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren as at be because been before being below between both
    but by can cannot cant could couldn did didn didnt do does doesn doesnt doing don dont down during each else few
    for from further had hadn has hasn have haven having he her here hers him his how i if im in into is isn isnt it
    its itself ive just let lets me might mine more most must my myself no nor not now of off on once only or other
    our ours out over own s same shall she should shouldn so some such than that thats the their theirs them then
    there these they this those through to too under until up us very was wasn we were weren what whats when where
    which while who whom whose why will with won wont would wouldn you your yours""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Stems without stop words. An identifier gives its parts and itself; unspaced text gives its pairs of letters."""
    return list(chain.from_iterable(map(_word_terms, _words(text))))


def term_id(term: str) -> int:
    """The same in every process. The index holds these, and no words."""
    return zlib.crc32(term.encode())


def packed_terms(text: str) -> bytes:
    """The id of each term in turn, as 32-bit integers."""
    return b"".join(map(_packed_word, _words(text)))


def word_count(some: Iterable[str]) -> float:
    """About how many words these terms stand for: one cut from unspaced text may be part of a word or straddle two."""
    return sum(1 if term.isascii() or not _UNSPACED_LETTER.match(term) else 0.25 for term in some)


def _words(text: str) -> list[str]:
    return _WORD.findall(text if text.isascii() else unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=30_000)
def _packed_word(word: str) -> bytes:
    return array("I", map(term_id, _word_terms(word))).tobytes()


@lru_cache(maxsize=4096)
def _word_terms(word: str) -> tuple[str, ...]:
    word = _CLITIC.sub("", word)
    if word.isascii():
        word = word[:MAX_WORD_CHARS]
        parts = [word] if _HEX.fullmatch(word) else _SUBWORD.findall(word)
        return _stems([*parts, word.replace("_", "")] if len(parts) > 1 else parts, "english")
    found: list[str] = []
    for run in _SCRIPT_RUN.finditer(word):
        if run[1]:
            found += [*map("".join, pairwise(run[1])), *_HAN_LETTER.findall(run[1])] or [run[1]]
        elif run[0].isascii():
            found += _word_terms(run[0])
        else:
            script = unicodedata.name(run[0][0], "").partition(" ")[0]
            found += _stems(re.split("[_.'’]", run[0][:MAX_WORD_CHARS]), _LANGUAGES.get(script, "english"))
    return tuple(found)


def _stems(words: list[str], language: str) -> tuple[str, ...]:
    kept = [word for word in map(str.casefold, words) if word not in _STOP_WORDS]
    return tuple(filter(None, Stemmer.Stemmer(language, 0).stemWords(kept)))  # cheap to make, and unsafe to share
