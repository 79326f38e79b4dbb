"""Each vendor's own SDK reads the simulator's replies, and what it sends back is accepted."""

import json
from contextlib import closing

import anthropic
import botocore.config
import botocore.exceptions
import botocore.session
import ollama
import openai
import pytest
from google import genai

from gearshift.simulator import Reply, error, refusal

COUNTS = {"input": 10, "cache_read": 200, "cache_write": 0, "output": 30}
TURN = Reply("Olá 🙂", [("read", {"path": "a.txt"})], thinking="Look first.", usage=COUNTS, chunk=3)
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
ASK = [{"role": "user", "content": "Read a.txt"}]
both_ways = pytest.mark.parametrize("streamed", [False, True])


@pytest.fixture(autouse=True)
def script(sim):
    sim.page_size = 2
    sim.script(TURN, refusal("cyber"), error(429, "Slow down", retry_after=2))
    yield
    assert sim.rejections == []
    assert sim.requests[1].results == ["contents"]
    assert sim.requests[1].extends(sim.requests[0])


@both_ways
def test_anthropic(sim, streamed):
    options = {"max_retries": 0, "_strict_response_validation": True}
    with anthropic.Anthropic(base_url=sim.base_url("CLAUDEAI"), api_key="key", **options) as client:

        def ask(messages):
            tools = [{"name": "read", "input_schema": SCHEMA}]
            request = {"model": "claude-sonnet-5", "max_tokens": 999, "tools": tools, "messages": messages}
            if not streamed:
                return client.messages.create(**request)
            with client.messages.stream(**request) as stream:
                return stream.get_final_message()

        reply = ask(ASK)
        thinking, text, use = reply.content
        assert (thinking.thinking, text.text, use.input) == (TURN.thinking, TURN.text, {"path": "a.txt"})
        usage = reply.usage
        assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (10, 200, 30)
        result = {"type": "tool_result", "tool_use_id": use.id, "content": "contents"}
        refused = ask(
            [*ASK, {"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
        )
        assert (refused.stop_reason, refused.stop_details.category) == ("refusal", "cyber")
        with pytest.raises(anthropic.RateLimitError, match="Slow down") as raised:
            ask(ASK)
        assert raised.value.response.headers["retry-after"] == "2"
        assert [model.id for model in client.models.list()] == sim.served["CLAUDEAI"]


@both_ways
def test_openai_responses(sim, streamed):
    options = {"max_retries": 0, "_strict_response_validation": True}
    with openai.OpenAI(base_url=sim.base_url("OPENAI"), api_key="key", **options) as client:

        def ask(items):
            tools = [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}]
            reply = client.responses.create(model="gpt-6-luna", tools=tools, input=items, stream=streamed)
            if not streamed:
                return reply
            events = list(reply)
            deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
            assert "".join(deltas) == events[-1].response.output_text
            return events[-1].response

        reply = ask(ASK)
        reasoning, _, call = reply.output
        assert (reasoning.summary[0].text, reply.output_text) == (TURN.thinking, TURN.text)
        assert json.loads(call.arguments) == {"path": "a.txt"}
        assert (reply.usage.input_tokens, reply.usage.input_tokens_details.cached_tokens) == (210, 200)
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "contents"}
        assert ask([*ASK, *reply.output, result]).incomplete_details.reason == "content_filter"
        with pytest.raises(openai.RateLimitError, match="Slow down"):
            ask(ASK)
        assert [model.id for model in client.models.list()] == sim.served["OPENAI"]


@both_ways
@pytest.mark.parametrize("provider", ["WORK", "DEEPSEEK"])
def test_chat_completions(sim, streamed, provider):
    with openai.OpenAI(base_url=sim.base_url(provider), api_key="key", max_retries=0) as client:

        def ask(messages, streamed=streamed):
            tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
            request = {"model": sim.served[provider][0], "tools": tools, "messages": messages}
            if not streamed:
                return client.chat.completions.create(**request)
            with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                return stream.get_final_completion()

        reply = ask(ASK)
        message = reply.choices[0].message
        assert (message.reasoning_content, message.content) == (TURN.thinking, TURN.text)
        assert json.loads(message.tool_calls[0].function.arguments) == {"path": "a.txt"}
        assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (210, 30)
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "contents"}
        assert ask([*ASK, message, result], streamed=False).choices[0].finish_reason == "content_filter"
        with pytest.raises(openai.RateLimitError, match="Slow down"):
            ask(ASK)


@both_ways
def test_gemini(sim, streamed):
    with genai.Client(api_key="key", http_options={"base_url": sim.base_url("GOOGLEAI")}) as client:

        def ask(contents):
            tools = [{"function_declarations": [{"name": "read", "parameters_json_schema": SCHEMA}]}]
            request = {"model": "gemini-3.8-flash", "contents": contents, "config": {"tools": tools}}
            if streamed:
                return list(client.models.generate_content_stream(**request))
            return [client.models.generate_content(**request)]

        question = {"role": "user", "parts": [{"text": "Read a.txt"}]}
        chunks = ask([question])
        parts = [part for chunk in chunks for part in chunk.parts]
        assert "".join(part.text for part in parts if part.thought) == TURN.thinking
        assert "".join(part.text or "" for part in parts if not part.thought) == TURN.text
        assert parts[-1].function_call.args == {"path": "a.txt"}
        usage = chunks[-1].usage_metadata
        assert (usage.prompt_token_count, usage.candidates_token_count + usage.thoughts_token_count) == (
            210,
            30,
        )
        result = {"function_response": {"name": "read", "response": {"output": "contents"}}}
        refused = ask([question, {"role": "model", "parts": parts}, {"role": "user", "parts": [result]}])
        assert refused[-1].candidates[0].finish_reason == "SAFETY"
        with pytest.raises(genai.errors.ClientError, match=r"RESOURCE_EXHAUSTED.*'retryDelay': '2s'"):
            ask([question])
        assert [model.name for model in client.models.list()] == [
            f"models/{m}" for m in sim.served["GOOGLEAI"]
        ]


@both_ways
def test_ollama(sim, streamed):
    with ollama.Client(sim.env_for("OLLAMA")["OLLAMA_HOST"]) as client:

        def ask(messages):
            tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
            reply = client.chat("qwen2.5:14b", messages, tools=tools, stream=streamed)
            return list(reply) if streamed else [reply]

        chunks = ask(ASK)
        assert "".join(chunk.message.thinking or "" for chunk in chunks) == TURN.thinking
        assert "".join(chunk.message.content for chunk in chunks) == TURN.text
        (call,) = [call for chunk in chunks for call in chunk.message.tool_calls or []]
        assert call.function.arguments == {"path": "a.txt"}
        assert (chunks[-1].prompt_eval_count, chunks[-1].eval_count) == (210, 30)
        ask([*ASK, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "contents"}])
        with pytest.raises(ollama.ResponseError, match="Slow down"):
            ask(ASK)
        assert [model.model for model in client.list().models] == sim.served["OLLAMA"]
        assert client.show("qwen2.5:14b").capabilities == ["completion", "tools"]


def aws(sim, service):
    client = botocore.session.Session().create_client(
        service,
        "us-east-1",
        endpoint_url=sim.base_url("BEDROCK"),
        aws_access_key_id="id",
        aws_secret_access_key="secret",
        config=botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}),
    )
    return closing(client)


def test_bedrock(sim):
    question = {"role": "user", "content": [{"text": "Read a.txt"}]}
    request = {
        "modelId": "global.anthropic.claude-haiku-4-5-20251001-v1:0",
        "toolConfig": {"tools": [{"toolSpec": {"name": "read", "inputSchema": {"json": SCHEMA}}}]},
    }
    with aws(sim, "bedrock-runtime") as client:
        reply = client.converse(**request, messages=[question])
        message = reply["output"]["message"]
        _, text, use = message["content"]
        assert (text["text"], use["toolUse"]["input"]) == (TURN.text, {"path": "a.txt"})
        result = {"toolResult": {"toolUseId": use["toolUse"]["toolUseId"], "content": [{"text": "contents"}]}}
        history = [question, message, {"role": "user", "content": [result]}]
        assert client.converse(**request, messages=history)["stopReason"] == "content_filtered"
        with pytest.raises(client.exceptions.ThrottlingException, match="Slow down"):
            client.converse(**request, messages=[question])

        sim.script(TURN, Reply("Half", error=error(503, "Busy")))
        events = list(client.converse_stream(**request, messages=[question])["stream"])
        deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
        assert "".join(delta.get("text", "") for delta in deltas) == TURN.text
        assert json.loads("".join(d["toolUse"]["input"] for d in deltas if "toolUse" in d)) == {
            "path": "a.txt"
        }
        assert events[-1]["metadata"]["usage"]["totalTokens"] == reply["usage"]["totalTokens"] == 240
        # botocore leaves the socket of a failed stream open.
        failing = client.converse_stream(**request, messages=[question])["stream"]
        with closing(failing), pytest.raises(botocore.exceptions.EventStreamError, match="Busy"):
            list(failing)
    with aws(sim, "bedrock") as client:
        pages = client.get_paginator("list_inference_profiles").paginate()
        assert (
            list(pages.search("inferenceProfileSummaries[].inferenceProfileId")) == sim.served["BEDROCK"][:-1]
        )
        assert client.list_foundation_models()["modelSummaries"][-1]["modelId"] == "amazon.nova-pro-v1:0"
