"""The scripted provider and the Pi driver, which all other checks rest on."""

from verify.harness.provider import SUMMARY, Reply


def test_a_compaction_takes_earlier_text_out_of_the_request(pi):
    agent = pi(memory=False)
    agent.prompt("The port is 7450.")
    assert "7450" in agent.prompt("Go on.").text
    agent.compact()
    request = agent.prompt("Which port?")
    assert SUMMARY in request.text
    assert "7450" not in request.text


def test_a_scripted_tool_call_runs_and_usage_is_reported(pi, provider):
    call = Reply(calls=[("bash", {"command": "echo $((6 * 7))"})])
    provider.script = lambda request: call if request.last == "Count." else Reply("done", tokens=1234)
    agent = pi(memory=False)
    assert agent.prompt("Count.").last.strip() == "42"
    assert agent.entries()[-1]["message"]["usage"]["input"] == 1234


def test_a_tree_move_leaves_the_later_turn_behind(pi):
    agent = pi(memory=False)
    agent.prompt("first")
    agent.prompt("Pick Redis.")
    agent.move(agent.entry_id("Pick Redis."))
    agent.reload()
    assert "Redis" not in agent.prompt("Pick SQLite.").text


def test_a_dialog_is_answered_through_the_callback(pi, tmp_path):
    (tmp_path / "ask.ts").write_text(
        'export default (pi) => pi.registerCommand("ask", '
        '{ handler: async (_, ctx) => ctx.ui.notify(await ctx.ui.select("Which?", ["a", "b"])) });'
    )
    agent = pi(memory=False, extensions=[tmp_path / "ask.ts"])
    agent.choose = lambda title, options: options[1]
    assert agent.command("/ask") == "b"


def test_print_mode_shows_the_answer_or_the_providers_error(pi, provider):
    assert pi(memory=False, start=False).print("hi").stdout == "ok\n"
    provider.script = lambda request: Reply("no credit", status=402)
    assert "no credit" in pi(memory=False, start=False).print("hi").stderr
