"""Loads instruction files and their imports: those for every turn, and those for one part of a project."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct

from gearshift.agent.instructions.folders import DEPENDENCIES, Folder, Warn, home_folder, user_folders
from gearshift.agent.instructions.markdown import Frontmatter, at_names, read_markdown, readings
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.settings.load import folders_between
from gearshift.text import MAX_TEXT_FILE, read_text
from gearshift.workspace.permissions.permissions import Permissions
from gearshift.workspace.permissions.rulebook import Rulebook
from gearshift.workspace.permissions.rules import absolute
from gearshift.workspace.places import is_secret

_MAIN_NAMES = ("agents.override.md", "agents.md", "claude.md")
_IMPORT_HOPS = 5  # as in Claude Code


class InstructionFile(Struct, frozen=True):
    """A file's text under the `name` that people and the model see.

    A rule with `globs` applies only to the files that they match, counted from the folder `base`.
    """

    name: str
    path: Path
    text: str
    imported_by: str | None = None
    globs: tuple[str, ...] = ()
    base: Path | None = None


class _Source(Struct, frozen=True):
    """A file that may hold instructions.

    `repository` is the one that it came with, and `own_folder` is the user's folder that it lies in. A rule
    has the `base` of its globs. A `required` file that cannot be read stops the task.
    """

    path: Path
    repository: Path | None
    own_folder: Path | None = None
    base: Path | None = None
    required: bool = False


class Instructions:
    """The instruction files as they are on disk now. Loading them never asks a question.

    `standing` are those for every turn, the most general first, and `scoped` are the rules for some paths.
    `left_out` says, for the name of each file that was found but not loaded, why not.
    """

    def __init__(self, rulebook: Rulebook, warn: Warn) -> None:
        self._rulebook, self._settings = rulebook, rulebook.settings
        self._permissions = Permissions(rulebook, approve=None)
        self._scoped: list[tuple[_Source, InstructionFile]] = []
        self.left_out: dict[str, str] = {}
        self.standing = self._load_all(self._standing_sources(warn), (), warn)
        for file in self.standing:  # one that another took the place of may have been imported after all
            self.left_out.pop(file.name, None)

    @property
    def scoped(self) -> list[InstructionFile]:
        """The rules that wait until the model works on a file that they name."""
        return [file for _source, file in self._scoped]

    def folders_of(self, path: Path) -> list[Path]:
        """The folders around a path that exist and whose instructions are not standing, outermost first."""
        root, working = self._settings.root, self._settings.folder.parts
        folders = []
        for place in folders_between(root, path)[1:]:
            if place.name in DEPENDENCIES or not os.path.isdir(place):  # noqa: PTH112 (`is_dir` can raise)
                break
            if place.parts != working[: len(place.parts)]:
                folders.append(place)
        return folders

    def in_folder(self, folder: Path, warn: Warn) -> list[InstructionFile]:
        """The instructions of one of the `folders_of` a path."""
        if not self._permissions.may_read(folder):
            return []
        sources = self._project_sources(folder, self._settings.root, warn)
        return self._load_all(sources, self.standing, warn)

    def rules_for(self, path: Path, warn: Warn) -> list[InstructionFile]:
        """The scoped rules that name this path, with their imports."""
        files, bases = list[InstructionFile](), {rule.base for rule in self.scoped if rule.base}
        names = {base: _names_below(base, path) for base in bases}
        for source, rule in self._scoped:
            if not rule.base or not names[rule.base]:
                continue
            try:
                matches = _matcher(rule.globs)
            except Exception as error:  # wcmatch has no public class for a glob with too many alternatives
                self._leave_out(rule.path, str(error), warn)
                continue
            if any(map(matches, names[rule.base])):
                files += [rule, *self._imports(rule, source, _real_paths([*self.standing, rule]), warn)]
        return files

    def _standing_sources(self, warn: Warn) -> Iterator[_Source]:
        settings, home = self._settings, home_folder(self._settings)
        for path in reversed(user_folders(settings)):
            folder = Folder(path, warn)
            for file in self._main_files(folder):
                yield _Source(file, None, path)
            if path != settings.paths.config:
                for file in _rule_files(folder):
                    yield _Source(file, None, path, base=settings.root)
        # Outside the home folder, a folder such as /tmp could hold anybody's file.
        for path in reversed(settings.root.parents):
            if home and path.is_relative_to(home):
                for file in self._main_files(Folder(path, warn)):
                    yield _Source(file, None if path == home else path, path)
        for path in folders_between(settings.root, settings.folder):
            yield from self._project_sources(path, settings.root, warn, required=True)

    def _project_sources(
        self, path: Path, repository: Path, warn: Warn, *, required: bool = False
    ) -> Iterator[_Source]:
        folder = Folder(path, warn)
        for file in self._main_files(folder):
            yield _Source(file, repository, required=required)
        for claude in folder.folders(".claude"):
            if main := claude.file("claude.md"):
                yield _Source(main, repository)
            for file in _rule_files(claude):
                yield _Source(file, repository, base=path)
        if local := folder.file("claude.local.md"):
            yield _Source(local, repository)

    def _main_files(self, folder: Folder) -> list[Path]:
        """The first of a folder's main files, since the others are usually copies for other agents.

        One that imports the first is no copy, so it is loaded too.
        """
        found = [file for name in _MAIN_NAMES if (file := folder.file(name)) and file.stat().st_size]
        files = found[:1]
        for other in found[1:]:
            if os.path.realpath(other) == os.path.realpath(found[0]):
                continue
            if _imports_file(other, found[0]):
                files.append(other)
            else:
                reason = _("{name} is used in its place.").format(name=self._name(found[0]))
                self.left_out[self._name(other)] = reason
        return files

    def _load_all(
        self, sources: Iterable[_Source], known: Iterable[InstructionFile], warn: Warn
    ) -> list[InstructionFile]:
        """Each source with its imports. No file, and no text, is paid for twice."""
        files: list[InstructionFile] = []
        seen, texts = _real_paths(known), {file.text for file in known}
        for source in sources:
            if (real := os.path.realpath(source.path)) in seen:
                continue
            seen.add(real)
            file = self._load(source, warn)
            if file and file.globs:
                if (source, file) not in self._scoped:
                    self._scoped.append((source, file))
            elif file and file.text:
                if file.text not in texts:
                    texts.add(file.text)
                    files.append(file)
                files += self._imports(file, source, seen, warn)
        return files

    def _load(self, source: _Source, warn: Warn) -> InstructionFile | None:
        path, name = source.path, self._name(source.path)
        if self._is_denied(path):
            self.left_out[name] = _("A deny rule forbids reading it.")
            return None
        try:
            text = read_markdown(path, source.repository)
            if not source.base:
                return InstructionFile(name, path, text)
            rule = Frontmatter(text, path)
        except SettingsError as error:
            if source.required:
                raise
            self._leave_out(path, str(error), warn)
            return None
        globs = tuple(rule.items("paths") or rule.items("globs"))
        return InstructionFile(name, path, rule.body, globs=globs, base=source.base)

    def _imports(
        self, first: InstructionFile, source: _Source, seen: set[str], warn: Warn
    ) -> list[InstructionFile]:
        """What a file imports, nearest first. A file in `seen` is skipped, which also ends a cycle."""
        files, level, room = list[InstructionFile](), [first], MAX_TEXT_FILE
        for hop in range(1, _IMPORT_HOPS + 2):
            start = len(files)
            for importer in level:
                for path in self._imported_paths(importer):
                    if (real := os.path.realpath(path)) in seen:
                        continue
                    try:
                        text = self._import(path, source, hop, room)
                    except SettingsError as error:
                        self._leave_out(path, str(error), warn)
                        continue
                    seen.add(real)
                    room -= len(text)
                    files.append(InstructionFile(self._name(path), path, text, importer.name))
            level = files[start:]
        return files

    def _imported_paths(self, importer: InstructionFile) -> Iterator[Path]:
        """A name that is no file is only text, such as `@types/node` or `@someone`."""
        folders = dict.fromkeys([importer.path.parent, Path(os.path.realpath(importer.path)).parent])
        for name in at_names(importer.text):
            paths = (absolute(text, folder, self._settings) for text in readings(name) for folder in folders)
            if path := next(filter(os.path.isfile, paths), None):
                plain = Path(os.path.normpath(path))
                yield plain if os.path.realpath(plain) == os.path.realpath(path) else path
            elif readings(name)[-1].lower().endswith(".md"):
                reason = _("{name} imports it, but there is no such file.").format(name=importer.name)
                self.left_out[readings(name)[-1]] = reason

    def _import(self, path: Path, source: _Source, hop: int, room: int) -> str:
        if hop > _IMPORT_HOPS:
            raise SettingsError(_("Imports go at most {count} deep.").format(count=_IMPORT_HOPS))
        if self._is_denied(path):
            raise SettingsError(_("A deny rule forbids reading it."))
        if not self._permissions.may_read(path) and not _is_users_own(path, source):
            message = _('Reading it needs approval. To import it, add "read({path})" to permissions.allow.')
            raise SettingsError(message.format(path=os.path.realpath(path)))
        text = read_text(path).strip()
        if len(text) > room:
            raise SettingsError(_("The imports of one file may hold 1 MiB together."))
        return text

    def _is_denied(self, path: Path) -> bool:
        deny = self._rulebook.deny
        return deny.has_path("read", os.path.normpath(path)) or deny.has_path("read", os.path.realpath(path))

    def _leave_out(self, path: Path, reason: str, warn: Warn) -> None:
        if (name := self._name(path)) not in self.left_out:
            self.left_out[name] = reason
            warn(_("Left {name} out of the instructions. {reason}").format(name=name, reason=reason))

    def _name(self, path: Path) -> str:
        if path.is_relative_to(self._settings.root):
            return str(path.relative_to(self._settings.root))
        home = home_folder(self._settings)
        return f"~/{path.relative_to(home)}" if home and path.is_relative_to(home) else str(path)


def _rule_files(agent_folder: Folder) -> Iterator[Path]:
    for rules in agent_folder.folders("rules"):
        yield from rules.markdown_files()


def _names_below(base: Path, path: Path) -> list[str]:
    """A path and the folders above it, as they are named from a folder. Empty if it lies elsewhere."""
    if not path.is_relative_to(base):
        return []
    inner = path.relative_to(base)
    return [str(place) for place in (inner, *inner.parents[:-1])]


@cache
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    from wcmatch import glob

    patterns = [pattern.removeprefix("./").strip("/") for pattern in globs]
    return glob.compile(patterns, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE).match


def _real_paths(files: Iterable[InstructionFile]) -> set[str]:
    return {os.path.realpath(file.path) for file in files}


def _imports_file(importer: Path, neighbour: Path) -> bool:
    try:
        names = at_names(read_text(importer))
    except SettingsError:
        return False
    return any(text.removeprefix("./") == neighbour.name for name in names for text in readings(name))


def _is_users_own(path: Path, source: _Source) -> bool:
    """Whether a file of the user's own imports Markdown from the folder that it is kept in."""
    real = Path(os.path.realpath(path))
    if not source.own_folder or real.suffix.lower() != ".md" or is_secret(str(real)):
        return False
    if source.repository:  # a folder above this repository, which may be a clone as well
        return real.is_relative_to(source.repository)
    folders = (source.own_folder, Path(os.path.realpath(source.path)).parent)
    return any(form.is_relative_to(folder) for form in (path, real) for folder in folders) and (
        ".." not in path.parts
    )
