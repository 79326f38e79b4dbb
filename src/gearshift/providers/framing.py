"""Cutting a response body into events, by its content type, in time linear in its size."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gearshift.providers.codec import loads
from gearshift.providers.transport import MAX_REPLY, too_large

DONE = object()
"""The event for `data: [DONE]`."""


class JsonDocument:
    """A body that is one JSON document. Gemini's may be an array of events."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """The events that these bytes complete."""
        self._hold(chunk)
        return iter(())

    def close(self) -> Iterator[Any]:
        """The events that the end of the body completes."""
        if self._buffer.strip():
            value = loads(bytes(self._buffer))
            yield from value if isinstance(value, list) else [value]

    def _hold(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > MAX_REPLY:
            raise too_large()


class JsonLines(JsonDocument):
    """One JSON document on each line."""

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """The events that these bytes complete."""
        head, newline, tail = chunk.rpartition(b"\n")
        if newline:
            self._hold(head)
            lines = bytes(self._buffer).split(b"\n")
            self._buffer.clear()
            yield from self._events(lines)
        self._hold(tail)

    def close(self) -> Iterator[Any]:
        """A last event without its line end. Half of one is a dropped connection, not a malformed reply."""
        with suppress(ValueError):
            yield from self.feed(b"\n\n")

    def _events(self, lines: list[bytes]) -> Iterator[Any]:
        return (loads(line) for line in lines if line.strip())


class ServerSentEvents(JsonLines):
    """`text/event-stream`. Comments and `ping` events are keep-alives, and an `error` is a failure."""

    def __init__(self) -> None:
        super().__init__()
        self._data: list[bytes] = []
        self._size = 0
        self._name = b""
        self._began = self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """The events that these bytes complete. The standard lets a line end in CRLF, LF or CR."""
        rest = chunk.removeprefix(b"\n") if self._after_return else chunk
        if chunk:
            self._after_return = chunk.endswith(b"\r")
        return super().feed(rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest)

    def _events(self, lines: list[bytes]) -> Iterator[Any]:
        if not self._began:
            self._began, lines[0] = True, lines[0].removeprefix(BOM_UTF8)
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
                self._size += len(line)
                if self._size > MAX_REPLY:
                    raise too_large()
            elif not line:
                if self._name != b"ping" and (data := b"\n".join(self._data).strip()):
                    yield self._event(data)
                self._data, self._size, self._name = [], 0, b""
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
            elif line.startswith(b"error:"):  # llama.cpp's own field
                self._data, self._name = [line[6:]], b"error"

    def _event(self, data: bytes) -> Any:
        if self._name != b"error":
            return DONE if data == b"[DONE]" else loads(data)
        try:
            event = loads(data)
        except ValueError:
            event = data.decode(errors="replace")
        return event if isinstance(event, dict) and event.get("error") else {"error": event}


class AwsEvents(JsonDocument):
    """Bedrock's binary frames, each given as `{event type: payload}`."""

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """The events that these bytes complete."""
        from botocore.eventstream import EventStreamBuffer, ParserError

        self._hold(chunk)
        # botocore copies all that it holds for every frame, so it is given one frame at a time.
        while len(self._buffer) >= 12 and len(self._buffer) >= (size := int.from_bytes(self._buffer[:4])):
            parser = EventStreamBuffer()
            parser.add_data(bytes(self._buffer[:size]))
            del self._buffer[:size]
            try:
                frame = next(parser)
            except (ParserError, StopIteration) as error:
                raise ValueError(str(error) or "empty frame") from None
            headers, payload = frame.headers, loads(frame.payload or b"{}")
            if kind := headers.get(":exception-type") or headers.get(":error-code"):
                yield {"error": {"message": headers.get(":error-message"), **payload, "type": kind}}
            else:
                yield {headers.get(":event-type"): payload}

    def close(self) -> Iterator[Any]:
        """No events: half a frame at the end means that the connection dropped."""
        return iter(())


class UnlabelledBody(JsonDocument):
    """JSON, unless it opens like an event stream: some gateways give theirs another type, or none."""

    def __init__(self) -> None:
        super().__init__()
        self._reader: JsonDocument | None = None

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """The events that these bytes complete."""
        if self._reader is None:
            chunk = (bytes(self._buffer) + chunk).lstrip()
            if len(chunk) < len(b"event:"):
                self._buffer[:] = chunk
                return iter(())
            self._reader = (
                ServerSentEvents() if chunk.startswith((b"data:", b"event:", b":")) else JsonDocument()
            )
        return self._reader.feed(chunk)

    def close(self) -> Iterator[Any]:
        """The events that the end of the body completes."""
        return self._reader.close() if self._reader else super().close()


def framing(content_type: str) -> JsonDocument:
    """The reader for a content type. Some gateways answer a request for a stream with plain JSON."""
    match content_type.partition(";")[0].strip().lower():
        case "text/event-stream":
            return ServerSentEvents()
        case "application/x-ndjson" | "application/jsonl":
            return JsonLines()
        case "application/vnd.amazon.eventstream":
            return AwsEvents()
    return UnlabelledBody()
