import base64
import json

from building import cli, project_facts
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def spans_of(output):
    """Parsed with the official schema. OTLP/JSON writes ids in hex, where plain protobuf JSON has base64."""
    document = json.loads(output)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in {"traceId", "spanId", "parentSpanId"} & set(span):
            span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    return ParseDict(document, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans


def traced(tmp_path, *options):
    session, ids = project_facts()
    session.record("observation", text="The bucket is heron-artifacts-7.", sourceEntryIds=[ids["bucket"]])
    session.compact()
    anchor = session.user("And the bucket?")
    pieces = [{"text": "heron-artifacts-7", "sources": [ids["bucket"]]}]
    session.record("projection", kind="block", anchorId=anchor, pieces=pieces, waitedMs=12)
    session.assistant("As before.")
    return cli("trace", session.save(tmp_path), *options).stdout


def test_each_prompt_is_a_trace_with_nested_spans(tmp_path):
    spans = spans_of(traced(tmp_path))
    by_id = {span.span_id: span for span in spans}
    assert len(by_id) == len(spans)
    assert {(len(span.trace_id), len(span.span_id)) for span in spans} == {(16, 8)}
    assert len({span.trace_id for span in spans}) == sum(span.name == "agent.prompt" for span in spans) == 8
    children = [(by_id[span.parent_span_id], span) for span in spans if span.name != "agent.prompt"]
    assert {(parent.name, span.name) for parent, span in children} == {
        ("agent.prompt", "agent.turn"),
        ("agent.turn", "llm-response"),
        ("agent.turn", "tool:bash"),
        ("agent.prompt", "memory.recall"),
        ("agent.prompt", "memory.note"),
    }
    for parent, span in children:
        assert span.trace_id == parent.trace_id
        assert (
            parent.start_time_unix_nano
            <= span.start_time_unix_nano
            <= span.end_time_unix_nano
            <= parent.end_time_unix_nano
        )


def test_spans_carry_usage_cost_and_failure_and_a_note_sits_with_its_source(tmp_path):
    spans = spans_of(traced(tmp_path))
    named = {span.name: span for span in spans}
    values = {attribute.key: attribute.value for attribute in named["llm-response"].attributes}
    assert (values["gen_ai.usage.input_tokens"].int_value, values["gen_ai.usage.cost"].double_value) == (100, 0.25)
    assert named["tool:bash"].status.code == 2
    assert named["memory.note"].trace_id == spans[0].trace_id
    assert named["memory.recall"].end_time_unix_nano - named["memory.recall"].start_time_unix_nano == 12_000_000


def test_session_text_appears_only_when_asked_for(tmp_path):
    words = ("heron", "ledger_ref", "make migrate", "As before")
    plain, full = traced(tmp_path), traced(tmp_path, "--text")
    assert [(word in plain, word in full) for word in words] == [(False, True)] * len(words)
