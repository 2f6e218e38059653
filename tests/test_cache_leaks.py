"""What is masked, forgotten or deleted leaves no trace in the cache."""

import pytest
from building import START, Session
from recalling import cached, library_of, store  # noqa: F401

from pi_session_memory.history.project import Project
from pi_session_memory.index.segment import ROW
from pi_session_memory.index.store import Store
from pi_session_memory.memory.forgetting import forget
from pi_session_memory.memory.pins import pin
from pi_session_memory.text.terms import packed_terms, term_id

PASSWORD = "Zq7(wk93LmP2x"
NAMED = f"DB_PASSWORD='{PASSWORD}'"


class Killed(BaseException):
    pass


@pytest.fixture
def start(library_of, tmp_path):  # noqa: F811
    """Starts on the test's one cache, with these sessions on disk."""

    def started(*sessions, open=None, project=None):
        library = library_of(open or Session(), project=project)
        library.keep_cache_in(tmp_path / "cache")
        store(library, [saved(session, tmp_path / "sessions") for session in sessions])
        return library

    return started


def saved(session, folder):
    """A session that has not grown keeps its file."""
    if getattr(session, "saved", (0,))[0] != len(session.entries):
        session.saved = len(session.entries), session.save(folder)
    return session.saved[1]


def repeating(value=PASSWORD):
    session = Session("repeating", start=START - 9_000, cwd="/app")
    session.turn(f"Try {value} on staging", f"The database took {value} at last.")
    session.tool("bash", "connected\n" * 900 + f"as {value}\n" + "waiting\n" * 900, command=f"./connect {value}")
    session.turn("Thanks", "You are welcome.")
    return session


def naming():
    session = Session("naming", start=START - 5_000)
    session.turn(NAMED)
    return session


def held(library):
    """The rows and pages of the oldest session."""
    view = library.stored()
    rows = view.shelf.rows_of(0)
    columns = {name: getattr(view.shelf, name)[rows].tolist() for name in ROW.names if name != "page"}
    return columns | {"pages": [(page.body, page.spans) for page in view.pages(range(rows.stop))]}


@pytest.mark.parametrize("named_in", ["the same filling", "an earlier one", "a later one", "the open session", "a pin"])
def test_a_password_that_is_named_elsewhere_is_masked_in_the_cache(start, library_of, named_in):  # noqa: F811
    bare, named = repeating(), naming()
    if named_in == "an earlier one":
        start(named)
    elif named_in != "the same filling":
        assert PASSWORD in cached(start(bare))
    if named_in == "a pin":
        library = start(
            bare, project=pin(library_of(Session()).visibility, NAMED, START, whole_project=True)[1].project
        )
    else:
        library = start(bare, open=named) if named_in == "the open session" else start(bare, named)
    assert PASSWORD not in cached(library)
    assert held(library) == held(library_of(Session(), repeating("[masked]")))
    assert not len(library.archive.writer.holding(term_id("wk93lmp2x")))


def test_a_password_is_found_across_the_edge_of_a_page_or_of_a_long_command(start):
    bare, named, password = Session("bare"), naming(), "Zq7(wk93 LmP2x"
    bare.tool("bash", ("x" * 139 + " ") * 23 + "x" * 115 + f" {password}" + " and on" * 99, command="make")
    bare.tool("bash", "done", command=f"echo {'x' * 388} {PASSWORD} and on")
    before = cached(start(bare))
    assert (password in before, password[:8] in before) == (False, True)
    named.turn(f"ADMIN_PASSWORD='{password}'")
    assert "Zq7(w" not in cached(start(bare, named))


def test_a_sweep_that_was_cut_short_goes_on_where_it_was(start, monkeypatch):
    def bodies(store, ids):
        read.append(ids)
        if len(read) == limit:
            raise Killed
        return real(store, ids)

    sessions, real = [Session(f"s{nth}", start=START + nth) for nth in range(6)], Store.bodies
    for session in sessions:
        session.turn("Tidy the imports")
    start(*sessions)
    start(*sessions, bare := repeating())
    monkeypatch.setattr("pi_session_memory.index.sweeping.SESSIONS_AT_A_TIME", 1)
    monkeypatch.setattr(Store, "bodies", bodies)
    read, limit = [], 5
    with pytest.raises(Killed):
        start(*sessions, bare, named := naming())
    done, read, limit = read[:4], [], 0
    assert PASSWORD not in cached(start(*sessions, bare, named))
    assert not any(ids in read for ids in done)


def test_a_known_password_is_never_written_and_a_warm_start_reads_no_page(start, monkeypatch):
    named, written, add = naming(), [], Store.add
    start(named)
    monkeypatch.setattr(Store, "add", lambda store, cut: written.append(cut.body) or add(store, cut))
    start(bare := repeating(), named)
    assert "took [masked]" in repr(written)
    assert PASSWORD not in repr(written)
    monkeypatch.setattr(Store, "bodies", lambda *_: pytest.fail("a page was read"))
    start(bare, named)


def test_the_hash_of_a_password_leaves_with_the_session_that_named_it(start):
    bare, named = repeating(), naming()
    (fingerprint,) = named.branch().secrets
    assert fingerprint in cached(start(bare, named))
    assert fingerprint not in cached(start(bare))


@pytest.mark.parametrize("removal", ["forgotten", "deleted", "masked"])
@pytest.mark.parametrize("killed_in", ["purge", "settle"])
def test_the_next_start_finishes_a_purge_that_was_cut_short(start, monkeypatch, tmp_path, removal, killed_in):
    def traces():
        files = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())
        return packed_terms(word).hex()[-6:].encode() in files  # the term lists share the start of each hash

    def kill(*_, **__):
        raise Killed

    word, sessions, project = "wk93lmp2x", [Session("other"), repeating()], Project()
    sessions[0].turn("Tidy the imports")
    library = start(*sessions)
    assert traces()
    if removal == "forgotten":
        project = forget(library, PASSWORD, START)[1].project
    sessions = {"forgotten": sessions, "deleted": sessions[:1], "masked": [*sessions, naming()]}[removal]
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Store, killed_in, kill)
        start(*sessions, project=project)
    assert traces()
    start(*sessions, project=project)
    assert not traces()


def test_the_keys_of_a_tools_arguments_are_masked(start):
    token, session = "ghp_" + "a1B2c3D4e5" * 4, Session("keys")
    session.tool("deploy", "done", roles={token: "admin", f"postgres://bob:{PASSWORD}@db/app": "primary"})
    session.assistant(f"It took {PASSWORD}.")
    text = cached(start(session))
    assert "[masked]: admin" in text
    assert (token in text, PASSWORD in text) == (False, False)
