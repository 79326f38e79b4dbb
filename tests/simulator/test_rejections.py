"""The simulator refuses what the real services refuse."""

import json

import pytest

from gearshift.simulator import Reply

USER = {"role": "user", "content": "Hi"}
USE = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
TEXT = {"type": "text", "text": "Note"}
ITEM = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "ok"}
CALLS = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "read", "arguments": "{}"}}]}
LOOP = [USER, CALLS, {"role": "tool", "tool_call_id": "a", "content": "ok"}]
GEMINI = [
    {"role": "user", "parts": [{"text": "Hi"}]},
    {"role": "model", "parts": [{"functionCall": {"name": "read"}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "read", "response": {}}}]},
]
BEDROCK = [
    {"role": "user", "content": [{"text": "Hi"}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "read", "input": {}}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"text": "ok"}]}}]},
]
TOOLS = [{"type": "function", "function": {"name": "read"}}]
PATHS = {
    "CLAUDEAI": "/v1/messages",
    "OPENAI": "/responses",
    "GOOGLEAI": "/v1beta/models/gemini-3.8-flash:generateContent",
    "BEDROCK": "/model/global.anthropic.claude-sonnet-5/converse",
    "OLLAMA": "/api/chat",
}


@pytest.mark.parametrize(
    ("contents", "fields", "words"),
    [
        (["Hi"], {"tools": [{"name": "@model", "input_schema": {"type": "object"}}]}, "match pattern"),
        (["Hi"], {"tools": [{"name": "read", "input_schema": {"type": "string"}}]}, "'object'"),
        (["Hi", [USE | {"id": "functions.read:3"}], [RESULT]], {}, "match pattern"),
        (["Hi", [USE], "Go on"], {}, "without `tool_result`"),
        (["Hi", [USE], [TEXT, RESULT]], {}, "without `tool_result`"),
        ([[RESULT]], {}, "unexpected `tool_use_id`"),
        (["Hi", [USE], [RESULT], [USE], [RESULT]], {}, "unique"),
        ([" "], {}, "non-whitespace"),
        (["\ud800"], {}, "not valid JSON"),
        (["Hi", "Sure"], {}, "prefill"),
        (["Hi"], {"temperature": 0}, "temperature"),
        (["Hi"], {"thinking": {"type": "enabled", "budget_tokens": 1024}}, "not supported"),
        (["Hi"], {"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}}, "not supported"),
        ([[TEXT | {"cache_control": {"type": "ephemeral"}}] * 5], {}, "maximum of 4"),
        (["Hi", [{"type": "thinking", "thinking": "", "signature": "x"}], "Go"], {}, "Invalid `signature`"),
        (["Hi"], {"model": "claude-nothing"}, "404 model: claude-nothing"),
        (["x" * 800_004], {"model": "claude-haiku-4-5"}, "200001 tokens > 200000"),
        (["Hi"], {"messages": [5]}, "wrong type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anthropic_refuses(sim, claude, contents, fields, words):
    assert claude(*contents, **fields).status in (400, 404)
    assert words in sim.rejections[0]
    assert sim.requests == []


@pytest.mark.parametrize(
    ("provider", "body", "words"),
    [
        ("OPENAI", {"input": [USER, ITEM]}, "No tool output"),
        ("OPENAI", {"input": [USER, ITEM | {"id": "toolu_1"}, OUTPUT]}, "input.id"),
        ("OPENAI", {"input": [USER, ITEM | {"arguments": '{"a'}, OUTPUT]}, "valid JSON"),
        ("OPENAI", {"input": [USER, {"type": "reasoning", "id": "rs_1", "summary": []}]}, "not be verified"),
        ("OPENAI", {"input": "Hi", "max_output_tokens": 15}, ">= 16"),
        ("WORK", {"messages": [USER, CALLS, USER]}, "must be followed by tool messages"),
        ("WORK", {"messages": [USER, {"role": "assistant"}, USER]}, "content or tool_calls"),
        ("WORK", {"messages": [USER, USER]}, "must alternate"),
        ("WORK", {"messages": [USER, {"role": "system", "content": "Note"}]}, "at the beginning"),
        ("DEEPSEEK", {"messages": LOOP, "tools": TOOLS}, "reasoning_content"),
        ("MOONSHOT", {"messages": LOOP}, "reasoning_content"),
        ("COPILOT", {"messages": [USER]}, "not accessible via"),
        ("COPILOT", {"model": "gemini-3.8-flash", "messages": [USER], "max_tokens": 99}, "Bad Request"),
        ("OPENROUTER", {"model": "google/gemini-3.5-flash-lite", "messages": LOOP}, "thought_signature"),
        ("GOOGLEAI", {"contents": GEMINI}, "missing a thought_signature"),
        ("GOOGLEAI", {"contents": GEMINI[:2]}, "number of function response parts"),
        ("BEDROCK", {"messages": BEDROCK}, "toolConfig"),
        ("BEDROCK", {"messages": BEDROCK[:1] * 2}, "alternate"),
        ("OLLAMA", {"messages": [USER], "tools": TOOLS}, "does not support tools"),
        ("OLLAMA", {"messages": [USER], "think": True}, "does not support thinking"),
    ],
)
def test_other_protocols_refuse(sim, send, provider, body, words):
    sim.strict_templates.add("WORK")
    sim.capabilities["qwen2.5:14b"] = ["completion"]
    response = send(
        provider, PATHS.get(provider, "/chat/completions"), {"model": sim.served[provider][0]} | body
    )
    assert response.status == 400
    assert words in response.read().decode()


@pytest.mark.parametrize(
    ("provider", "status"),
    [("CLAUDEAI", 401), ("OPENAI", 401), ("XAI", 400), ("GOOGLEAI", 400), ("BEDROCK", 403)],
)
def test_a_missing_key_or_another_providers_is_refused(sim, send, provider, status):
    path, key = PATHS.get(provider, "/responses"), sim.env_for("ZAI")["ZAI_API_KEY"]
    for headers in ({}, {"authorization": f"Bearer {key}", "x-goog-api-key": key}):
        assert send(provider, path, {}, headers).status == status
        assert "key" in sim.rejections[-1].lower()


def test_thinking_is_bound_to_its_prefix(sim, claude):
    sim.script(Reply("Hello", thinking="Greet."))
    content = json.load(claude("Hi", system="Be kind."))["content"]
    assert claude("Hi", content, "More", system="Be kind.").status == 200
    assert claude("Hi", content, "More", system="Be brief.").status == 400
    assert "bound to a different conversation" in sim.rejections[0]


def test_reasoning_and_its_call_travel_together(sim, send):
    def ask(*items):
        return send("OPENAI", "/responses", {"model": "gpt-6-luna", "input": [USER, *items]})

    sim.script(Reply(calls=[("read", {}, "a")], thinking="Look."))
    reasoning, call = json.load(ask())["output"]
    statuses = [
        ask(*items).status for items in ([reasoning, call, OUTPUT], [call, OUTPUT], [reasoning, USER])
    ]
    assert statuses == [200, 400, 400]


def test_ollama_cuts_a_long_prompt_unless_told_not_to(sim, send):
    body = {"model": "qwen2.5:14b", "messages": [{"role": "user", "content": "x" * 40_000}], "stream": False}
    assert json.load(send("OLLAMA", "/api/chat", body))["prompt_eval_count"] == 4096
    assert send("OLLAMA", "/api/chat", body | {"truncate": False}).status == 400
    wide = body | {"options": {"num_ctx": 16_000}}
    assert json.load(send("OLLAMA", "/api/chat", wide))["prompt_eval_count"] == 10_000
