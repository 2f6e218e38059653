"""Fixtures for recall's own tests."""

import pytest

from pi_session_memory.history.branch import Change
from pi_session_memory.index.index import Index
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.recall.query import recall


@pytest.fixture(scope="session", params=["embedder", "terms alone"])
def embedder(request):
    return load_embedder("english", download=True) if request.param == "embedder" else None


@pytest.fixture
def indexed(embedder):
    made = []

    def make(session, *, complete=True):
        made.append(index := Index(session.branch()))
        index.apply(Change([], index.branch.entries))
        if embedder:
            index.use(embedder)
        if complete:
            index.complete()
        return index

    yield make
    for index in made:
        index.close()


def block(index, prompt, **options):
    return "".join(piece.text for piece in recall(index, prompt, **options).pieces)
