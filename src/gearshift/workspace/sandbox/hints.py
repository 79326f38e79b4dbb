"""Tells the model when a command seems to have failed because of the sandbox, and how to ask to leave it."""

import re
from collections.abc import Iterable

_END = 8000  # the cause of a failure is near one end of the output
_NETWORK = re.compile(
    r"name resolution|resolve host|network is unreachable|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b"
    r"|connection refused|(failed to|couldn't|could not|cannot|unable to) (connect|resolve|download|fetch)"
    r"|failed to establish a new connection|dns error|dial (tcp|udp)|name or service not known|getaddrinfo",
    re.IGNORECASE,
)
_PATH = re.compile(
    r"read-only file system|\b(EROFS|EBUSY|EACCES)\b|resource busy|operation not permitted|permission denied"
    r"|readonly database|cross-device link",
    re.IGNORECASE,
)


def hint(output: str, hidden: Iterable[str], *, can_leave: bool) -> list[str]:
    """A note for the output of a command that failed, if the sandbox may be why."""
    text = output if len(output) <= 2 * _END else output[:_END] + output[-_END:]
    names = sorted({name for path in hidden if (name := path.rpartition("/")[2]) in text})
    causes = []
    if _NETWORK.search(text):
        causes.append("reaches no network or server outside it")
    if _PATH.search(text):
        causes.append("keeps some paths read-only")
    if names:
        causes.append(f"hides {', '.join(names[:5])}")
    if not causes:
        return []
    way_out = (
        "If that is the cause, run it again with outside=true, which asks the user." if can_leave else ""
    )
    return [f"[The sandbox {' and '.join(causes)}. {way_out or 'This task cannot leave it.'}]"]
