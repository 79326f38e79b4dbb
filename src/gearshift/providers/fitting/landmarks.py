"""Finds the few messages that preparing a request must look at, without reading the others again."""

from gearshift.messages import Assistant, Message, User
from gearshift.providers.handoff import shared_start


class Landmarks:
    """The places in one conversation of the messages that hold images or change the effort."""

    def __init__(self) -> None:
        self._messages: tuple[Message, ...] = ()
        self._places: list[int] = []

    def find(self, messages: tuple[Message, ...]) -> list[int]:
        """The places in these messages, in order."""
        same = shared_start(messages, self._messages)
        new = [index for index, message in enumerate(messages[same:], same) if _is_landmark(message)]
        self._messages, self._places = messages, [index for index in self._places if index < same] + new
        return self._places


def _is_landmark(message: Message) -> bool:
    if isinstance(message, User) and message.effort_change:
        return True
    return not isinstance(message, Assistant) and bool(message.images)
