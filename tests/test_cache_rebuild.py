"""For any order of additions, changes and deletions, the cache equals one that is built afresh."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
from building import START, Session
from recalling import store

from pi_session_memory.history.project import Project
from pi_session_memory.index import reading, segment
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.index.library import Library
from pi_session_memory.index.segment import ROW
from pi_session_memory.memory.forgetting import forget
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.text.terms import term_id, terms

WORDS = ["amber", "basalt", "cobalt", "dune", "ember", "fjord", "garnet", "heath", "indigo", "juniper"]
STEPS = 25


def library_in(folder, project):
    library = Library(load_embedder)
    library.project = project
    library.keep_cache_in(folder)
    return closing(library)


def contents(library):
    """All that the cache holds, without the numbers that it gave its pages."""
    view = library.stored()
    shelf = view.shelf
    (file,) = library.archive.folder.glob("*.sqlite")
    with closing(sqlite3.connect(file)) as db:
        counts = [db.execute(f"SELECT count(*) FROM {table}").fetchone() for table in ("pages", "sessions")]
    return {
        "segments": shelf.segments,
        "rows": {name: getattr(shelf, name).tolist() for name in ROW.names if name != "page"},
        "pages": [page.body for page in view.pages(range(len(shelf)))],
        "counted": view.counted.tolist(),
        "holders": [sorted(view.holding(term_id(term))) for term in terms(" ".join(WORDS))],
        "postings": [len(shelf.store.holding(term_id(term))) for term in terms(" ".join(WORDS))],
        "counts": counts,
    }


def change(chance, sessions, folder, step):
    """Adds, forks, extends, rewinds, edits, damages or deletes one session file."""
    text = " ".join(chance.choices(WORDS, k=4))
    session = chance.choice(list(sessions.values())) if sessions else None
    action = chance.choice(["new", "new", "fork", "grow", "grow", "rewind", "edit", "damage", "delete"])
    if session is None or action in ("new", "fork"):
        session = session.fork(f"n{step}") if session and action == "fork" else Session(f"n{step}")
    session.clock = START + 100 * step
    if action == "rewind" and session.entries:
        session.leaf = chance.choice(session.entries)["id"]
    if action == "edit" and session.entries:
        session.edit(session.entries[0]["id"], chance.choice([None, [{"type": "text", "text": text}]]))
    session.provider = chance.choice(["one", "two"])
    session.turn(text)
    session.tool("bash", text * chance.choice([1, 400]), command="make")
    sessions[session.id], path = session, session.save(folder)
    if action == "damage":
        path.write_bytes(path.read_bytes()[: chance.choice([0, 20, 900])])
    os.utime(path, (session.clock, session.clock))
    if action == "delete":
        del sessions[session.id]
        path.unlink()


@pytest.mark.parametrize("seed", range(6))
def test_the_cache_equals_a_rebuild(tmp_path, seed):
    chance, sessions, folder, project = random.Random(seed), {}, tmp_path / "sessions", Project()
    with library_in(tmp_path / "kept", project) as one, library_in(tmp_path / "kept", project) as other:
        for step in range(STEPS):
            change(chance, sessions, folder, step)
            library = chance.choice([one, other])  # two Pis share the cache
            if chance.random() < 0.3:
                continue
            store(library, sorted(folder.iterdir()))
            if chance.random() < 0.15:
                forgotten = forget(library, " ".join(chance.choices(WORDS, k=2)), step)[1].project
                one.project = other.project = project = forgotten
                store(library, sorted(folder.iterdir()))
            with library_in(tmp_path / f"fresh{step}", project) as fresh:
                store(fresh, sorted(folder.iterdir()))
                assert contents(library) == contents(fresh), step


def test_a_file_that_could_not_be_read_is_asked_for_again(tmp_path):
    session = Session("other")
    session.turn("amber")
    path = session.save(tmp_path)
    file = SessionFile(str(path), path.stat().st_size, path.stat().st_mtime_ns // 10**6)
    with library_in(tmp_path / "cache", Project()) as library:
        (wanted,) = library.archive.scan([file], Project())
        library.archive.put(wanted, None, "cannot be read (EMFILE)")
        store(library, [path])
        assert len(library.stored().holding(term_id("amber"))) == 1


def test_a_session_that_breaks_the_indexer_costs_no_other(tmp_path, monkeypatch):
    def row(branch, *rest):
        assert branch.session_id != "poison"
        return segment.row(branch, *rest)

    monkeypatch.setattr(reading, "row", row)
    sessions = [Session("sound"), Session("poison")]
    for session in sessions:
        session.turn("amber")
    with library_in(tmp_path / "cache", Project()) as library:
        store(library, [session.save(tmp_path) for session in sessions])
        assert len(library.stored().holding(term_id("amber"))) == 1
        assert sum("AssertionError" in it.problem for it in library.stored().shelf.segments) == 1
