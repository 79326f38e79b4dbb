"""Follows files whose folder was renamed, since that leaves their own change times as they were."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from gearshift.workspace.snapshots.journal import Journal
from gearshift.workspace.snapshots.records import Step, parent, parents, status_of
from gearshift.workspace.snapshots.timeline import birth_time


def with_moves(steps: list[Step], journal: Journal, since: int) -> list[Step]:
    """These steps, with both ends of a folder's move given to whoever moved it.

    Otherwise an undo could take back one end alone, and leave a file in both places or in neither.
    """
    gone = {step.path: step for step in steps if step.before and not step.after}
    made = {step.path: step for step in steps if step.after and not step.before}
    arrivals = {step.path: step for step in journal.steps if not step.before and not step.is_folder}
    movers: dict[bytes, bool] = {}
    rewritten: dict[Step, list[Step]] = {}
    origins = _origins(gone, made, journal, since)
    for path, origin in origins.items():
        old, new = gone[origin], made[path]
        if new.is_folder:
            is_inner = origins.get(parent(path)) == parent(origin) and _name(path) == _name(origin)
            by_task = movers[path] = movers[parent(path)] if is_inner else _task_moved(path, old, journal)
            rewritten |= {step: [replace(step, by_task=by_task)] for step in (old, new)}
        elif path in journal.touched:  # the journal already says who brought it
            rewritten[old] = [replace(old, by_task=arrivals.get(path, old).by_task)]
        elif origin not in journal.touched:
            rewritten |= {old: [], new: _move(old, new, by_task=movers[parent(path)])}
    return [part for step in steps for part in rewritten.get(step, [step])]


def _move(old: Step, new: Step, *, by_task: bool) -> list[Step]:
    """A file's move and any edit of it. The user's part comes first, so that undo leaves it whole."""
    if by_task and not new.by_task:
        steps = [
            Step(old.path, old.before, new.after, by_task=False),
            Step(old.path, new.after, None),
            Step(new.path, None, new.after),
        ]
    else:
        steps = [
            replace(old, by_task=by_task),
            Step(new.path, None, old.before, by_task),
            replace(new, before=old.before),
        ]
    return [step for step in steps if step.before != step.after]


def _task_moved(folder: bytes, removal: Step, journal: Journal) -> bool:
    """A rename sets only a folder's change time, while a change to its entries sets both its times."""
    status = status_of(folder)
    if status and status.st_ctime_ns > status.st_mtime_ns:
        return journal.timeline.covers(status.st_ctime_ns)
    return removal.by_task


def _origins(
    gone: dict[bytes, Step], made: dict[bytes, Step], journal: Journal, since: int
) -> dict[bytes, bytes]:
    """Where each moved folder was, and each file that came with it. A folder comes before its entries."""
    older = {path for path, step in made.items() if gone and step.is_folder and _existed(path, journal)}
    if not older:
        return {}
    holders, contents = defaultdict(list), defaultdict(list)
    for folder, name in _files_below(gone):
        holders[name].append(folder)
    for folder, name in _files_below(made):
        contents[folder].append(name)
    origins: dict[bytes, bytes] = {}
    taken: set[bytes] = set()
    for path in sorted(made):
        origin = origins[parent(path)] + _name(path) if parent(path) in origins else b""
        if origin not in gone and path in older:
            likeness = Counter[bytes]()
            for name in contents[path]:
                for folder in set(holders[name]) - taken:
                    likeness[folder] += 2 if gone[folder + name].before == made[path + name].after else 1
            origin = max(sorted(likeness), key=likeness.__getitem__, default=b"")
        if origin in gone and origin not in taken and _could_be(gone[origin], made[path], since):
            origins[path] = origin
            taken.add(origin)
    return origins


def _files_below(steps: dict[bytes, Step]) -> Iterator[tuple[bytes, bytes]]:
    """Each of these folders, with the rest of the path of each of these files below it."""
    for path, step in steps.items():
        if not step.is_folder:
            yield from ((folder, path.removeprefix(folder)) for folder in parents(path) if folder in steps)


def _existed(folder: bytes, journal: Journal) -> bool:
    born = birth_time(folder)
    return bool(born and journal.snapshot and born < journal.snapshot.time)


def _could_be(old: Step, new: Step, since: int) -> bool:
    """Whether what came can be what went. Other contents need a change time that accounts for them."""
    if old.is_folder or new.is_folder:
        return old.is_folder and new.is_folder
    status = status_of(new.path)
    return old.before == new.after or bool(status and status.st_ctime_ns >= since)


def _name(path: bytes) -> bytes:
    return path[path.rfind(b"/") :]
