"""The index as the worker drives it: a little at a time, with vectors arriving later."""

# ruff: noqa: F811  (imported fixtures)

import time

import pytest
from building import Session, project_facts
from hypothesis import given, settings
from hypothesis import strategies as st
from recalling import block, embedder, indexed  # noqa: F401

from pi_session_memory.history.entries import Part
from pi_session_memory.index.passages import MAX_SENTENCE_CHARS, passages
from pi_session_memory.recall.query import search

PROMPT = "What is the staging bucket called?"


def test_prose_is_found_before_a_large_result_has_been_read(indexed):
    session, _ = project_facts()
    session.tool("bash", "\n".join(f"line {n} of the build log" for n in range(20_000)), command="make")
    session.compact()
    index = indexed(session, complete=False)
    assert block(index, PROMPT) == ""
    assert index.step()
    assert "heron" in block(index, PROMPT)
    assert sum(1 for _ in iter(index.step, False)) > 20


def test_vectors_arrive_in_the_background(indexed, embedder):
    index = indexed(project_facts()[0], complete=False)
    while index.step():
        pass
    deadline = time.monotonic() + 60
    while embedder and index.progress().embedded < index.progress().embeddable and time.monotonic() < deadline:
        time.sleep(0.02)
    progress = index.progress()
    assert (progress.queued, progress.embedder) == (0, embedder is not None)
    assert progress.embeddable > 0
    assert progress.embedded == (progress.embeddable if embedder else 0)


def test_going_to_another_branch_and_back_equals_a_rebuild(indexed):
    session, ids = project_facts()
    end = session.compact()
    session.leaf = ids["bucket"]
    session.turn("The other branch keeps its artifacts in an attic.")
    index = indexed(session)
    assert "Garamond" not in search(index, "headline font").text
    index.apply(index.branch.move(end))
    assert "attic" not in search(index, "artifacts attic").text
    index.complete()
    session.leaf = end
    assert search(index, "staging artifacts font") == search(indexed(session), "staging artifacts font")


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("Use tabs for indentation", "Use spaces for indentation", "Deploy on Monday"),
        ("缓存目录改了", "缓存目录在哪", "明天会下雨"),
    ],
)
def test_similarity_tells_a_related_text_from_an_unrelated_one(indexed, text, near, far):
    same, related, unrelated, empty = indexed(Session()).similarity(text, [text, near, far, ""])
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
    spans = [(start, end) for start, end, _ in passages(Part(role, text))]
    assert all(0 < end - start <= MAX_SENTENCE_CHARS for start, end in spans)
    kept = "".join(text[start:end] for start, end in spans)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


def test_prose_is_cut_only_between_sentences():
    sentences = [
        f"Sentence {n}, e.g. about version 1.{n}, runs on for quite some time before it ends." for n in range(9)
    ]
    text = " ".join(sentences)
    assert [text[start:end] for start, end, _ in passages(Part("assistant", text))] == sentences
