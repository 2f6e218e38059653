"""Which side a user's message counts for, when the embedder is chosen."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_session_memory.text.language import READ_CHARS, foreign_letters

ENGLISH = "Move the cache out of the repository and run the tests again."
GERMAN = "Verschiebe den Cache aus dem Repository und starte die Tests noch einmal."


@pytest.mark.parametrize(
    "text",
    [
        GERMAN,
        "Mueve la caché fuera del repositorio y vuelve a lanzar las pruebas.",
        "arregla el error de login que sale en produccion",
        "Peux-tu déplacer le cache hors du dépôt et relancer les tests ?",
        "Não use npm neste projeto, o build quebra com ele.",
        "Sposta la cache fuori dal repository e rilancia tutti i test.",
        "Verplaats de cache naar een andere map.",
        "Przenieś pamięć podręczną poza repozytorium.",
        "Önbelleği deponun dışına taşı ve testleri çalıştır.",
        "Hãy chuyển bộ nhớ đệm ra khỏi kho mã.",
        "Tolong pindahkan cache ini ke folder lain.",
        "Перенеси cache из репозитория и запусти тесты.",
        "parser.goのpanicをerrorに変えてください",
        "把缓存目录改到 /srv/tmp 下面",
        "캐시를 저장소 밖으로 옮겨 주세요",
        "انقل الذاكرة المؤقتة خارج المستودع",
        "कैश को रिपॉजिटरी से बाहर ले जाओ और टेस्ट फिर चलाओ",
        "ย้ายแคชออกจากที่เก็บโค้ดแล้วทดสอบอีกครั้ง",
    ],
)
def test_other_languages_count_as_foreign(text):
    foreign, known = foreign_letters(text)
    assert foreign == known > 0


@pytest.mark.parametrize(
    "text",
    [
        ENGLISH,
        "why doesn’t it build on my laptop",
        "Ask José and Zoë if the café page is ready.",
        'Change the label to "Bitte wählen Sie eine Datei aus" in the dialog.',
        "The heading 設定 is cut off when the window is narrow.",
    ],
)
def test_english_counts_as_english_whatever_it_mentions(text):
    foreign, known = foreign_letters(text)
    assert foreign == 0 < known


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ok, do it",
        "はい",
        "sí, eso es",
        "git rebase --onto main feature/de-la-mode",
        "/home/dev/the/path/to/all/of/it.py",
        "```python\n# this is the loop that we want\nfor row in rows: pass\n```",
        "2026-01-02 10:00:01 ERROR the file could not be opened\nerror: no se puede abrir el archivo",
        f'<file name="notes.md">\n{GERMAN}\n</file>',
    ],
)
def test_code_logs_and_short_replies_count_for_neither(text):
    assert foreign_letters(text) == (0, 0)


def test_each_sentence_counts_for_its_own_side():
    english, german = (sum(map(str.isalpha, text)) for text in (ENGLISH, GERMAN))
    assert foreign_letters(f"{GERMAN} {ENGLISH}") == (german, german + english)


def test_a_long_paste_has_a_bounded_say_and_an_attachment_hides_nothing():
    assert 0 < foreign_letters(f"{ENGLISH}\n" * 10_000)[1] <= READ_CHARS
    assert foreign_letters(f'<skill name="s">{ENGLISH * 200}</skill>\n{GERMAN}') == foreign_letters(GERMAN)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_a_share(text):
    foreign, known = foreign_letters(text)
    assert 0 <= foreign <= known <= 2 * len(text)
