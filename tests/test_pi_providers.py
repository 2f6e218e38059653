"""Blocks and generation through Pi's Anthropic and Responses converters, and through a virtual model."""

import pytest
from building import project_facts

from verify.harness.pi import until
from verify.harness.provider import Reply

RULE = "Never edit the generated folder."
WRITTEN = "The model's own wording."
# Pi's own defaults, which cannot stop thinking.
MODELS = {"anthropic": "claude-opus-5-5", "openai": "gpt-6.2-sol"}
ROUTER = """
pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: (request, ctx) => {
    const hard = JSON.stringify(request.messages.at(-1)).includes("vendor");
    const id = request.reason === "direct" ? "elsewhere" : hard ? "big" : "m";
    return { model: ctx.modelRegistry.find("mock", id), thinkingLevel: "off" };
} });"""


@pytest.fixture
def start(pi, provider, tmp_path):
    provider.script = lambda request: None if request.is_turn or request.is_compaction else Reply(WRITTEN)

    def make(vendor, model, **options):
        urls = {"anthropic": provider.url.removesuffix("/v1"), "openai": provider.url}
        lines = [f'pi.registerProvider("{name}", {{ baseUrl: "{url}", apiKey: "x" }});' for name, url in urls.items()]
        (tmp_path / "providers.ts").write_text(f"export default (pi) => {{ {''.join(lines)} {ROUTER} }};")
        running = pi(extensions=[tmp_path / "providers.ts"], models=["big", "elsewhere"], **options)
        running.choose = lambda _title, choices: choices[1]
        running.call("set_model", provider=vendor, modelId=model)
        return running

    return make


def note(running, text):
    before = len(running.entries("observation"))
    running.prompt(text)
    return until(lambda: running.entries("observation")[before:], "the note")[0]["data"]["text"]


def effort(request):
    """Newer models take it from the last item of the conversation, and older ones from a field of the request."""
    for part in (request.messages[-1], request.body):
        if setting := part.get("output_config") or part.get("reasoning"):
            return setting["effort"]
    return request.body["thinking"]["type"]


@pytest.mark.parametrize("vendor", MODELS)
def test_a_block_reaches_the_provider_and_the_next_request_repeats_it(start, tmp_path, vendor):
    session, _ = project_facts()
    session.compact()
    running = start(vendor, MODELS[vendor], session=session.save(tmp_path))
    running.command("/memory search migration")
    first = running.prompt("Which column was missing when the migration failed?")
    assert ("input" if vendor == "openai" else "thinking") in first.body
    assert "ledger_ref" in first.text
    assert running.prompt("thanks").text.startswith(first.text.rstrip())
    assert running.call("get_last_assistant_text")["text"] == "ok"
    assert running.warnings == running.errors == []


@pytest.mark.parametrize(
    ("vendor", "model", "least", "limit"),
    [
        ("anthropic", "claude-opus-5-5", "low", 3072),
        ("anthropic", "claude-haiku-4-5", "disabled", 1024),
        ("openai", "gpt-6.2-sol", "low", 3072),
        ("openai", "gpt-5.1", "none", 1024),
    ],
)
def test_generation_thinks_as_little_as_the_model_allows(start, provider, vendor, model, least, limit):
    running = start(vendor, model, config={"generation": True, "observeAfterTokens": 1})
    running.call("set_thinking_level", level="high")
    assert note(running, RULE) == WRITTEN
    assert f"{vendor}/{model}" in running.dialogs[0]["title"]
    (request,) = provider.side_calls
    assert effort(request) == least
    assert request.body.get("max_tokens", request.body.get("max_output_tokens")) == limit


def test_under_a_virtual_model_the_text_goes_only_to_a_model_that_consent_named(start, provider):
    running = start("router", "auto", config={"generation": True, "observeAfterTokens": 1})
    for folder in ("generated", "vendor", "fixtures"):
        assert note(running, f"Never edit the {folder} folder.") == WRITTEN
    assert [request.body["model"] for request in provider.side_calls] == ["m", "big", "m"]
    assert [dialog["title"].split()[1] for dialog in running.dialogs] == ["mock/m", "mock/big"]
    assert [entry["model"] for entry in running.entries() if entry["type"] == "usage"] == ["m", "big", "m"]
