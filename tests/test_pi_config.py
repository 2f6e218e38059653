import pytest
from building import memory_texts, project_facts


@pytest.fixture
def config(home):
    path = home / ".pi/agent/pi-session-memory/config.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b'{"recall": false,}', "not valid JSON"),
        ('{"recall": false}'.encode("utf-16"), "UTF-8"),
        (b"[]", "not a JSON object"),
        (b'{"recall": false}' + b" " * 17_000, "over 16 KiB"),
        (None, "not a file"),
    ],
    ids=["empty", "comma", "utf-16", "array", "large", "directory"],
)
def test_a_malformed_file_gives_the_defaults_and_one_warning(pi, config, content, cause):
    config.mkdir() if content is None else config.write_bytes(content)
    running = pi()
    assert "Recall: on" in running.command("/memory status")
    (warning,) = running.warnings
    assert cause in warning


def test_a_bad_value_or_unknown_key_spoils_only_itself(pi):
    running = pi(config={"recall": False, "generation": "yes", "observeAfterTokens": 0, "toString": 1})
    assert "Recall: off\nGeneration: off" in running.command("/memory status")
    (warning,) = running.warnings
    assert all(key in warning for key in ("generation", "observeAfterTokens", "toString"))


def test_a_bom_and_crlf_are_fine_and_recall_false_keeps_the_tools(pi, config, tmp_path):
    config.write_bytes(b'\xef\xbb\xbf{\r\n"recall": false\r\n}\r\n')
    session, _ = project_facts()
    session.compact()
    running = pi(session=session.save(tmp_path))
    request = running.prompt("What is the staging bucket called?")
    assert memory_texts(request) == running.warnings == []
    assert "search_session_memory" in [tool["function"]["name"] for tool in request.body["tools"]]


def test_it_is_read_again_on_reload_and_never_written(pi, config):
    running = pi()
    running.command("/memory on")
    assert not config.exists()
    config.write_text('{"recall": false}')
    running.reload()
    assert "Recall: off\nGeneration: off" in running.command("/memory status")


@pytest.mark.parametrize("content", ['{"scope": "sesion"}', '{"scope": "session",}'])
def test_a_slip_in_the_file_does_not_widen_the_scope(pi, config, content):
    config.write_text(content)
    running = pi()
    assert "no other session is read" in running.command("/memory status")
    assert len(running.warnings) == 1
