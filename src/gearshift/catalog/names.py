"""How model ids compare: spelling, dated snapshots, hosts' prefixes and versions."""

import re
from functools import lru_cache

from gearshift.text import one_line, printable, well_formed

MAX_ID = 256

_NOT_CHAT = (
    "aqa asr audio babbage bge container dall davinci embed embedding embeddings genie image imagen imagine "
    "live lyria moderation ocr omni realtime rerank reranker robotics sora speech transcribe tts veo video "
    "voice whisper"
)


def key(id: str) -> str:
    """An id with case ignored, and dots and dashes made equal."""
    return id.lower().replace(".", "-")


def stem(id: str) -> str:
    """The key without its snapshot date or `latest`: `claude-haiku-4-5` for `claude-haiku-4-5-20251001`."""
    name = key(id).removesuffix(":latest").removesuffix("-latest")
    parts = name.replace("@", "-").split("-")
    if len(parts) < 2 or not parts[-1].isdigit():
        return name
    if [len(part) for part in parts[1:][-3:] if part.isdigit()] == [4, 2, 2]:
        return "-".join(parts[:-3])
    return "-".join(parts[:-1]) if len(parts[-1]) in (4, 8) or parts[-1].startswith("00") else name


def split(id: str) -> tuple[str, str]:
    """A host's prefix (`anthropic/`, `eu.anthropic.`) and the maker's own name for the model."""
    folder, slash, name = id.lower().rpartition("/")
    region = ""
    while True:
        head, _, rest = name.partition(".")
        if not head.replace("-", "").isalpha() or not rest or rest.isalpha():
            break
        region, name = f"{region}{head}.", rest
    if region:  # Bedrock also appends a revision
        name = name.removesuffix(":0").removesuffix("-v1").removesuffix("-v2")
    return folder + slash + region, name


@lru_cache(maxsize=4096)  # a listing compares each of its ids with each of the catalog's
def core(id: str) -> str:
    """What one model's ids on different hosts have in common."""
    name = stem(split(id)[1])
    return re.sub(r"(?<=\d)p(?=\d)", "-", name) if "/" in id else name  # Fireworks writes 5.3 as 5p3


def is_alias(name: str, id: str) -> bool:
    """Whether a name stands for this id. One snapshot never stands for another."""
    return key(name) in (key(id), stem(id)) or key(name) == f"{key(id)}:latest"


def same_model(one: str, other: str) -> bool:
    """Whether two ids differ only by a snapshot date, or by a host's prefix that one of them lacks."""
    return core(one) == core(other) and len({split(one)[0], split(other)[0]} - {""}) < 2


def words(id: str) -> list[str]:
    """The words of a name, without its numbers: `["claude", "sonnet"]`."""
    return re.findall(r"[a-z]+", core(id))


def version(id: str) -> tuple[int, ...]:
    """The version in a name, for finding the newest of a family: `(5, 6)`."""
    found = re.search(r"(\d{1,2})(?:-(\d)(?![\db]))?(?![\db])", core(id).partition(":")[0])
    return tuple(int(number) for number in found.groups() if number) if found else ()


def is_chat(id: str) -> bool:
    """Whether a name can be that of a chat model. Listings mix in speech, image and embedding models."""
    return set(words(id)).isdisjoint(_NOT_CHAT.split())


def is_sound(id: str) -> bool:
    """Whether an id from outside can be shown and sent as it is: one printable line of a sane length."""
    return 0 < len(id) <= MAX_ID and id.isprintable() and id == id.strip()


def shown(id: str) -> str:
    """Any text that was given as an id, made fit to show."""
    return id if is_sound(id) else one_line(printable(well_formed(id[: MAX_ID * 4])), MAX_ID)
