"""Whether a user writes English, judged by script and by the small words that every sentence needs."""

import re
import unicodedata

from pi_session_memory.text.own_words import statements, without_attachments

READ_CHARS = 4000  # of a message, apart from its attachments
LEAST_LETTERS = 12  # in a sentence; "ok, thanks" is said in any language
LEAST_SIGNS = 2  # a single word may be a name or a loan

_LATIN = re.compile(r"[a-z\u00c0-\u02ff\u1e00-\u1eff']+")
_IDEOGRAPH = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")  # with kana and Hangul: each says as much as a few letters
_IDEOGRAPH_LETTERS = 2
_QUOTED = re.compile(r"`[^`]*`|\"[^\"\n]*\"|“[^“”\n]*”")
_ASCII_RUN = re.compile(r"[!-~]+")
_CODE = re.compile(r"[\d/\\_=<>{}\[\]|@$#]|\w[.:(]+\w|[a-z][A-Z]|^--?\w|[A-Z]{2}")
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")

# Each list leaves out what is also common on the other side, or in commands: "a", "in", "no", "do", "was", "die".
_ENGLISH = """
about after all and any are aren't at be because been before but by can can't could did didn't does doesn't don't each
from get had has have here how i'd i'll i'm i've if instead into is isn't it it's its just let let's like make more my
need not now of only or other our out please same should shouldn't some still than that that's the their them then
there these they think this those to too up us use want we we're were what when where which why with without won't
would you your
"""
_OTHERS = {
    "Spanish": "al algo cada como cuando de del donde el en es esta estas este esto estos hay la las lo los mi nos para"
    " pero por porque puedes que se si sin sobre su tiene todo todos un una ya y",
    "Portuguese": "agora ao aos da das dos ela ele em essa esse foi isso isto mais mas na nas ou pode quando"
    " sem um uma",
    "French": "au aussi aux avec c'est ce ces cette dans des du elle est et faut il j'ai je le les leur n'est ne nous"
    " pas peux pourquoi qui sont sur tous tout tu une vous",
    "Italian": "alla anche che ci con dei della delle di gli ma nel nella non puoi questa questo sono tutti",
    "German": "aber alle auch auf aus bei bitte dass dem den der diese doch ein eine einen ich im ist jetzt kann kannst"
    " kein keine mit nach nicht noch nur oder sich sie sind soll und vom von warum wenn wie wir wird zu zum zur",
    "Dutch": "aan als bij dat deze dit een het ik kun maar naar niet nog ook te van voor waarom wordt zijn",
    "Nordic": "att av den denne det ett har hvorfor ikke inte jag jeg kan med och og ska skal som til",
    "Slavic": "aby ale czy dla jak jako jest jsou nie oraz przez tak tego ten ze",
    "Finnish": "ei ja jos kaikki kanssa miksi mutta niin ole ovat voitko",
    "Turkish": "ama bir bu bunu daha gibi ile neden olarak sonra ve",
    "Indonesian": "ada akan bisa dan dari dengan ini itu ke kita saya sudah tidak tolong untuk yang",
}
_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_OTHER_WORDS = frozenset(" ".join(_OTHERS.values()).split())


def foreign_letters(text: str) -> tuple[int, int]:
    """The letters of a user's prose that are not English, and those whose side is known at all.

    A sentence counts whole, for one side or for neither. A Chinese, Japanese or Korean character counts as two.
    """
    foreign = known = 0
    for sentence in statements(without_attachments(text)[:READ_CHARS]):
        words = _words(sentence)
        letters = sum(map(_letters, words))
        if letters < LEAST_LETTERS:
            continue
        english = sum(word in _ENGLISH_WORDS for word in words)
        other = sum(map(_signs_of_another_language, words))
        if max(english, other) >= LEAST_SIGNS and english != other:
            known += letters
            foreign += letters * (other > english)
    return foreign, known


def _words(sentence: str) -> list[str]:
    """In lower case, without code, paths, numbers and what is quoted."""
    unquoted = _QUOTED.sub(" ", unicodedata.normalize("NFC", sentence).replace("’", "'"))
    prose = _ASCII_RUN.sub(lambda run: " " if _CODE.search(run[0]) else run[0], unquoted)
    return _WORD.findall(prose.lower())


def _letters(word: str) -> int:
    return len(word) - word.count("'") + len(_IDEOGRAPH.findall(word)) * (_IDEOGRAPH_LETTERS - 1)


def _signs_of_another_language(word: str) -> int:
    if word.isascii():
        return word in _OTHER_WORDS
    # A script without spaces has a clause in one run of letters.
    return 1 if _LATIN.fullmatch(word) else 1 + len(word) // 4
