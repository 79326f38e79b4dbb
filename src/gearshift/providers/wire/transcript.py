"""A whole conversation as one prompt, for providers that take nothing else."""

import re

from gearshift.providers.turns import TextPart, UserTurn
from gearshift.providers.wire.base import PreparedRequest


def transcript(prepared: PreparedRequest) -> str:
    """A request without native tools, with each turn between tags that name its role."""
    if (
        len(prepared.turns) == 1
        and not prepared.request.system
        and isinstance(only := prepared.turns[0], UserTurn)
    ):
        return "\n\n".join(only.texts)
    sections = [f"<system>\n{prepared.request.system}\n</system>"] if prepared.request.system else []
    for turn in prepared.turns:
        if isinstance(turn, UserTurn):
            role, texts = "user", turn.texts
        else:
            role, texts = "assistant", [part.text for part in turn.parts if isinstance(part, TextPart)]
        text = re.sub(r"</(system|user|assistant)>", r"<\\/\1>", "\n\n".join(texts))
        sections.append(f"<{role}>\n{text}\n</{role}>")
    return "\n\n".join(sections)
