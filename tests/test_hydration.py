# ruff: noqa: F811  (imported fixtures)

import pytest
from building import START, Session, project_facts
from recalling import library_of  # noqa: F401

from pi_session_memory.errors import NotFoundError, RequestError
from pi_session_memory.memory.hydration import hydrate


def page(library, id, depth="raw", offset=0):
    return hydrate(library, id, depth, offset, 16_000)


def noted(session, text, quote=None):
    said = quote or text
    return session.record("observation", text=text, sourceEntryIds=[session.turn(f"{said} Thanks!")], quote=said)


def test_a_reflection_opens_as_deep_as_asked(library_of):
    session = Session()
    supports = [noted(session, "Prefers tabs.", "Indent with tabs.")]
    reflection = session.record("reflection", text="Formatting matters.", supportingObservationIds=supports)
    library, words = library_of(session), ("Formatting matters.", "Prefers tabs.", "Indent with tabs. Thanks!")
    for deep, depth in enumerate(("reflection", "observation", "raw"), 1):
        assert [word for word in words if word in page(library, reflection, depth).text] == list(words[:deep])


def test_a_replaced_note_comes_with_its_replacement(library_of):
    session = Session()
    old, new = noted(session, "Indent with tabs."), noted(session, "Spaces from here on.")
    session.record("supersession", status="superseded", supersededEntryId=old, replacementEntryId=new)
    text = page(library_of(session), old).text
    assert (f"replaced by msg:{new}" in text, "Spaces from here on." in text) == (True, True)


def test_another_branch_stays_closed(library_of):
    session = Session()
    session.turn("We need a cache.")
    fork, elsewhere = session.leaf, session.turn("Always use Redis for the cache.")
    session.leaf = fork
    orphan = session.record("observation", text="A cache was chosen.", sourceEntryIds=[elsewhere])
    library = library_of(session)
    assert (page(library, orphan).missing, "Redis" in page(library, orphan).text) == ([elsewhere], False)
    with pytest.raises(NotFoundError):
        page(library, elsewhere)


def test_an_id_may_be_bare_labelled_or_a_unique_prefix(library_of):
    earlier, ids = project_facts(Session("earlier", start=START - 9_000))
    session, id = Session(), ids["bucket"]
    session.filler()
    library = library_of(session, earlier)
    for typed in (id, earlier.ref(id), f" [{earlier.ref(id)}] "):
        assert page(library, typed).sources == [earlier.ref(id)]
    assert "Garamond" in page(library, "earlier").text
    with pytest.raises(RequestError, match="could be any of msg:a0000000, msg:a0000001"):
        page(library, "msg:a000")
    with pytest.raises(RequestError, match="offset must be"):
        page(library, id, offset=10_000)
