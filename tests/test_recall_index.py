"""The index as the worker drives it: a little at a time, with vectors arriving later."""

# ruff: noqa: F811  (imported fixtures)

import os
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from building import Session, project_facts
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import under
from recalling import embedder, english, follow, indexed, library_of, store  # noqa: F401

from pi_session_memory.errors import ModelError
from pi_session_memory.history.events import Entry, Event
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.index.library import Library
from pi_session_memory.index.pages import Page, cut
from pi_session_memory.index.passages import MAX_SENTENCE_CHARS
from pi_session_memory.memory.search import search
from pi_session_memory.notes.similarity import Similarity
from pi_session_memory.recall.pipeline import rank, scopes
from pi_session_memory.recall.query import parse
from pi_session_memory.recall.ranker import fitted
from pi_session_memory.text.terms import packed_terms, term_id
from verify.harness.pi import until


def found(library, query):
    return search(library, query, 8_000)


def pages(role, text):
    packed = (one.packed() for one in cut(Entry("a", None, events=(Event(role, text),)), 0))
    return [Page(it.outline, it.body) for it in packed]


def passages(role, text):
    return [passage for page in pages(role, text) for passage in page.texts()]


class Counting:
    """The English embedder, which notes each text, and fails on one that holds "poison"."""

    language, name = "english", "counting"

    def __init__(self):
        self.texts = []

    def embed(self, text):
        if "poison" in text:
            raise RuntimeError("cannot embed this")
        self.texts.append(text)
        return english().embed(text)


def test_prose_is_found_before_a_large_result_has_been_read(indexed):
    session, _ = project_facts()
    session.tool("bash", "\n".join(f"line {n} of the build log" for n in range(20_000)), command="make")
    library = indexed(session, complete=False)
    assert "heron" not in found(library, "staging bucket").text
    for _ in session.entries:
        assert library.step()
    assert "heron" in found(library, "staging bucket").text
    assert sum(1 for _ in iter(library.step, False)) > 20


def test_vectors_arrive_in_the_background(indexed, embedder):
    library = indexed(project_facts()[0], project_facts(Session("other"))[0], complete=False)
    while library.step():
        pass
    assert library.embedding.wait(60)
    for view in library.views():
        assert len(view.shelf.embeddable) > 0
        assert len(library.embedding.missing(view.shelf)) == (0 if embedder else len(view.shelf.embeddable))


def test_a_resumed_session_takes_its_vectors_from_the_cache(library_of):
    session, counting = Session(), Counting()
    session.filler()
    library = library_of(Session("new"), session, embedder=counting)
    library.embedding.embedder.vector = lambda text: pytest.fail(f"embedded again: {text}")
    library.open(session.branch())
    library.complete()
    assert len(counting.texts) == 6
    assert library.embedding.missing(library.live.shelf()) == []


def test_a_text_that_the_embedder_fails_on_stops_no_other(library_of, monkeypatch):
    session, failures = Session(), []
    monkeypatch.setattr("sys.excepthook", lambda kind, *_: failures.append(kind))
    session.filler()
    for n in range(3):
        session.user(f"Here is poison number {n}")
    library = library_of(session, embedder=Counting())
    assert len(library.embedding.missing(library.live.shelf())) == 3
    assert set(failures) == {RuntimeError}


@pytest.mark.parametrize("error", [ModelError("no model"), MemoryError()])
def test_an_embedder_that_does_not_load_leaves_the_terms(error):
    def load(language):
        raise error

    with closing(Library(load, project_facts()[0].branch())) as library:
        library.embedding.start()
        library.complete()
        assert library.embedding.problem
        assert "heron" in found(library, "staging bucket").text


def test_nobody_waits_for_an_embedder_that_was_never_started():
    with closing(Library(lambda language: english(), project_facts()[0].branch())) as library:
        assert library.embedding.wait(0)
        library.complete()
        assert "heron" in found(library, "staging bucket").text


def test_a_stored_vector_is_close_to_the_embedders_own(library_of):
    view = library_of(project_facts()[0], embedder=english()).views()[-1]
    stored = view.passages(view.shelf.embeddable.tolist())
    exact = np.array([english().embed(passage.text) for passage in stored])
    assert np.abs(view.vectors_of(stored) @ exact.T - exact @ exact.T).max() < 0.025
    best = view.vectors.best(exact[0], view.row_of, len(view.shelf))
    assert best[[passage.row for passage in stored]] == pytest.approx(exact @ exact[0], abs=0.025)


@pytest.mark.parametrize("same_page", [True, False])
def test_a_term_is_never_taken_for_one_that_is_stored_alike(library_of, same_page):
    seen = {}
    words = (str(number) for number in range(10_000, 99_999))
    twin, word = next((seen[half], it) for it in words if seen.setdefault(half := term_id(it) & 0xFFFF, it) != it)
    lines = [f"{'padding ' * 20}{it}" for it in (word, twin)]
    session = Session()
    for output in ["\n".join(lines)] if same_page else lines:
        session.tool("bash", output, command="make")
    library = library_of(session)
    ranked = rank(parse(word, library.embedding), scopes(library, everything=True), fitted()).candidates
    terms = {passage.text: share for passage, share in zip(ranked.passages, ranked.features["terms"], strict=True)}
    assert [terms[line] for line in lines] == [1, 0]


def test_going_to_another_branch_and_back_equals_a_rebuild(indexed):
    session, ids = project_facts()
    end = session.compact()
    library = indexed(session)
    session.leaf = ids["bucket"]
    session.turn("The other branch keeps its artifacts in an attic.")
    assert "Garamond" not in found(follow(library, session), "headline font").text
    session.leaf = end
    assert "attic" not in found(follow(library, session), "artifacts attic").text
    assert found(library, "staging artifacts font") == found(indexed(session), "staging artifacts font")


def test_the_cache_shrinks_when_sessions_go(library_of, tmp_path):
    large, small = Session("large"), project_facts(Session("small"))[0]
    large.tool("bash", "\n".join(f"line {n} of the log says {n**3}" for n in range(40_000)), command="make")
    library = library_of(Session(), small)
    empty, paths = library.archive.size, [small.save(tmp_path), large.save(tmp_path)]
    store(library, paths)
    assert library.archive.size > 2 * empty
    store(library, paths[:1])
    assert library.archive.size < 1.2 * empty


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("Use tabs for indentation", "Use spaces for indentation", "Deploy on Monday"),
        ("缓存目录改了", "缓存目录在哪", "明天会下雨"),
    ],
)
def test_similarity_tells_a_related_text_from_an_unrelated_one(indexed, text, near, far):
    same, related, unrelated, empty = Similarity(indexed(Session()).embedding.vector).scores(
        text, [text, near, far, ""]
    )
    assert same == pytest.approx(1, abs=1e-4)
    assert related > 0.3 > unrelated >= 0
    assert 0 <= empty < 0.3


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(
        st.sampled_from(["word ", "One. ", "\n", "\n\n", "  ", "x" * 500, "句子。", "e.g. ", "list:\n", "\\n"]),
        max_size=60,
    ),
    st.sampled_from(["user", "assistant", "result"]),
)
def test_passages_are_bounded_in_order_and_lose_no_word(bits, role):
    text = "".join(bits)
    kept = passages(role, text)
    assert all(0 < len(passage) <= MAX_SENTENCE_CHARS for passage in kept)
    assert list(filter(str.isalnum, "".join(kept))) == list(filter(str.isalnum, text))
    assert "".join(page.body.event.text for page in pages(role, text)).strip() == text.strip()
    assert b"".join(page.terms for page in pages(role, text)) == b"".join(map(packed_terms, kept))


def test_prose_is_cut_only_between_sentences():
    sentences = [
        f"Sentence {n}, e.g. about version 1.{n}, runs on for quite some time before it ends." for n in range(9)
    ]
    text = " ".join(sentences)
    kept = passages("assistant", text)
    assert (" ".join(kept), len(kept) > 3) == (text, True)
    assert all(passage.startswith("Sentence") and passage.endswith("ends.") for passage in kept)


@pytest.mark.parametrize("killed", [False, True])
def test_a_second_process_makes_the_same_cache_and_may_die(library_of, monkeypatch, tmp_path, killed):
    sessions = [project_facts(Session(f"s{n}", start=1e9 + 1000 * n))[0] for n in range(2, 9)]
    alone, shared = library_of(Session(), *sessions), library_of(Session(), Session("empty"))
    monkeypatch.setattr("pi_session_memory.index.archive.SHARED_BYTES", 20_000)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    files = [SessionFile(str(path), path.stat().st_size, 0) for path in (it.save(tmp_path) for it in sessions)]
    first, *rest = shared.archive.scan(files, shared.project)
    (second,) = until(lambda: under(os.getpid(), "index.reading"))
    if killed:
        second.kill()
    shared.archive.put(first, Path(first).read_bytes())
    assert killed or first in shared.archive.pending
    for path in rest:
        shared.archive.put(path, Path(path).read_bytes())
    assert (shared.archive.pending, second.is_running()) == ({}, False)
    everything = [view.entries(range(len(view.shelf))) for view in (alone.stored(), shared.stored())]
    assert everything[0] == everything[1] != []
    assert found(shared, "migration column") == found(alone, "migration column")


def test_a_warm_cache_names_the_embedder_before_any_is_loaded(library_of):
    session, loaded = Session(), []
    session.turn("データベースの接続先は本番ではなく検証用の環境にしてください。")
    cache = library_of(Session("new"), session).archive.folder

    def load(language):
        loaded.append(language)
        raise ModelError("no model")

    with closing(Library(load)) as library:
        library.keep_cache_in(cache)
        library.embedding.start()
        library.complete()
    assert loaded[0] == "multilingual"
