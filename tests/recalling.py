"""Fixtures that put sessions into a library in this process, and ways to ask it."""

from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

from pi_session_memory.errors import ModelError
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.history.project import Project
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.index.library import Library
from pi_session_memory.memory import block as blocks
from pi_session_memory.memory.additions import additions
from pi_session_memory.memory.limits import FULL
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.recall.cues import cues


@cache
def english():
    return load_embedder("english", download=True)


@pytest.fixture(scope="session", params=["embedder", "terms alone"])
def embedder(request):
    return english() if request.param == "embedder" else None


@pytest.fixture
def library_of(tmp_path_factory):
    """Makes a library with `session` open and the `stored` ones in its cache. By default it ranks by terms alone."""
    with ExitStack() as stack:

        def make(session, *stored, embedder=None, project=None, provider=None, complete=True):
            def load(language):
                if embedder is None or embedder.language != language:
                    raise ModelError(f"this test has no {language} embedder")
                return embedder

            library = stack.enter_context(closing(Library(load, session.branch())))
            library.project, library.provider = project or Project(), provider
            if stored:
                library.keep_cache_in(tmp_path_factory.mktemp("cache"))
                folder = tmp_path_factory.mktemp("sessions")
                store(library, [other.save(folder) for other in stored])
            library.embedding.start()
            if complete:
                library.complete()
            return library

        yield make


@pytest.fixture
def indexed(library_of, embedder):
    """As `library_of`, once with the embedder and once by terms alone."""
    return lambda session, *stored, **options: library_of(session, *stored, embedder=embedder, **options)


def store(library, paths):
    """Bring the cache up to date with these session files, and with the library's project."""
    files = [SessionFile(str(path), path.stat().st_size, path.stat().st_mtime_ns // 10**6) for path in paths]
    for path in library.archive.scan(files, library.project):
        library.archive.put(path, Path(path).read_bytes())
    library.announce_stored()
    while library.mask_stored():
        pass


def cached(library):
    """All the text in the cache: its pages, whether or not a session holds them, and its files' bytes."""
    store = library.archive.writer
    pages = store.read([page for page, _ in store.named("")]).values()
    files = (file.read_bytes().decode("latin-1") for file in library.archive.folder.iterdir())
    return "".join([*(repr(page.body) for page in pages), *files])


def follow(library, session):
    """Catch up with a session that has grown or moved."""
    library.branch.receive(map(parse_entry, session.entries))
    library.branch.move(session.leaf)
    library.live.follow()
    library.complete()
    return library


def text(pieces):
    return "".join(piece.text for piece in pieces)


def block(library, prompt, *, limit=FULL.block, **options):
    return text(blocks.block(library, prompt, limit, **options).pieces)


def added(library, window=None):
    """What would join the next request, by kind: workingSet, block or reminder."""
    made = additions(library, cues(library.branch), window, {})
    return {it.projection.kind: text(it.projection.pieces) for it in made if it.projection}
