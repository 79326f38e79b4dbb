"""Turns the events of `gearshift run --json` into Harbor's Agent Trajectory Interchange Format (ATIF)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from gearshift.events import Call, Event, Replied, Started, Thinking, ToolFinished, ToolStarted
from gearshift.messages import Json
from gearshift.metering.totals import grand_total, totals_of


def read_events(lines: Iterable[bytes]) -> Iterator[Event]:
    """The events in a log. A run that was killed can leave half a line, which is skipped."""
    decoder = msgspec.json.Decoder(Event)
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield decoder.decode(line)


def trajectory(events: Sequence[Event], instruction: str, version: str) -> Json:
    """One step for the instruction, and one for each call. A worker's steps are marked with its id."""
    steps: list[Json] = [{"source": "user", "message": instruction}]
    latest: dict[str, Json] = {}  # each agent's last step that is a turn
    callers: dict[tuple[str, str], Json] = {}
    thoughts = defaultdict[str, list[str]](list)
    for event in events:
        match event:
            case Thinking():
                thoughts[event.agent].append(event.text)
            case Call(via="keep-alive"):
                steps.append(_step(event, ""))
            case Call():
                latest[event.agent] = _step(event, "".join(thoughts.pop(event.agent, ())))
                steps.append(latest[event.agent])
            case Replied() if event.agent in latest:
                latest[event.agent]["message"] = event.text
            case ToolStarted() if event.agent in latest:
                step = callers[event.agent, event.id] = latest[event.agent]
                call = {"tool_call_id": event.id, "function_name": event.name, "arguments": event.args}
                step.setdefault("tool_calls", []).append(call)
            case ToolFinished() if (event.agent, event.id) in callers:
                observation = callers[event.agent, event.id].setdefault("observation", {"results": []})
                observation["results"].append({"source_call_id": event.id, "content": event.text})
    start = next((event for event in events if isinstance(event, Started)), None)
    total = grand_total(totals_of(event for event in events if isinstance(event, Call)))
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": start and start.session,
        "agent": {"name": "gearshift", "version": version, "model_name": start and start.model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": {
            "total_prompt_tokens": total.prompt,
            "total_completion_tokens": total.output,
            "total_cached_tokens": total.cache_read,
            "total_cost_usd": None if total.unpriced else float(total.priced_usd),
            "total_steps": len(steps),
        },
    }


def _step(call: Call, thinking: str) -> Json:
    return {
        "timestamp": datetime.fromtimestamp(call.time, UTC).isoformat(),
        "source": "agent",
        "model_name": call.model,
        "reasoning_effort": call.effort,
        "message": "",
        "reasoning_content": thinking or None,
        "metrics": {
            "prompt_tokens": call.prompt,
            "completion_tokens": call.output,
            "cached_tokens": call.cache_read,
            "cost_usd": None if call.cost_usd is None else float(call.cost_usd),
            "extra": {"cache_creation_input_tokens": call.cache_write},
        },
        "extra": {"agent": call.agent, "via": call.via, "outcome": call.outcome},
    }
