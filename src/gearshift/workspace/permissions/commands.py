"""Decides how a command line runs: in the sandbox with no question, outside it after one, or not at all."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ToolError
from gearshift.i18n import _
from gearshift.workspace.git import Git
from gearshift.workspace.permissions.access import ShellAccess
from gearshift.workspace.permissions.bash import intent
from gearshift.workspace.permissions.bash.review import Review
from gearshift.workspace.permissions.home_logins import login_paths
from gearshift.workspace.permissions.plan import CommandPlan, Confiner, View
from gearshift.workspace.permissions.rulebook import FORBIDDEN, PRIVATE, Rulebook
from gearshift.workspace.permissions.rules import RuleSet
from gearshift.workspace.places import is_secret, within
from gearshift.workspace.process import on_path


class Verdict(Struct, frozen=True):
    """How a line runs. With `rules`, which would allow it, the question `title` must be put first.

    A `doubtful` line may break a deny rule, so only a person can answer for it.
    """

    plan: CommandPlan
    rules: tuple[str, ...] = ()
    title: str = ""
    doubtful: bool = False


class CommandJudge:
    """Judges the command lines of one task, in one mode."""

    def __init__(
        self,
        rulebook: Rulebook,
        sandbox: Confiner | None,
        may_read: Callable[[Path], bool],
        *,
        mode: str,
        yes: bool,
        check: str | None,
    ) -> None:
        self._rulebook, self._settings, self._boundary = rulebook, rulebook.settings, rulebook.boundary
        self._sandbox, self._may_read = sandbox, may_read
        self._mode, self._yes, self._check = mode, yes, (check or "").strip()
        self._required = bool(sandbox and sandbox.required)
        self._guarded = any(rulebook.deny.globs[kind] for kind in ("shell", "read", "write"))
        self._has_changed_files = False

    async def verdict(self, access: ShellAccess, *, users_own: bool = False) -> Verdict:
        """The verdict on a line, or `ToolError` if it must not run. No rule forbids the user's own check."""
        command, sandbox = access.command, self._sandbox
        only_confined = self._required or self._mode == "ask"
        needs_no_review = self._yes and self._has_changed_files and not (self._guarded or only_confined)
        if needs_no_review and not self._may_name_private(command):
            return Verdict(CommandPlan())
        review = Review(command, self._rulebook, self._may_read)
        wanted = sandbox is not None and sandbox.enabled and (only_confined or self._mode == "coder")

        def judge() -> Verdict:
            if not users_own:
                self._refuse_forbidden(review, command)
            return self._confined(review, access) if wanted else self._unconfined(review)

        verdict = judge() if review.is_quick_to_judge else await in_daemon_thread(judge)
        if sandbox and verdict.plan.view != "outside" and not await self._can_confine(sandbox, verdict.plan):
            if self._required:
                raise sandbox.refusal()
            verdict = await in_daemon_thread(self._unconfined, review)
        if self._mode == "ask" and verdict.plan == CommandPlan() and not users_own:
            raise ToolError("This task is read-only. Only plain reading commands such as ls and cat can run.")
        self._has_changed_files |= verdict.plan.changes
        is_check = command.strip() == self._check and not (access.outside and wanted)
        return Verdict(verdict.plan) if is_check else verdict

    async def _can_confine(self, sandbox: Confiner, plan: CommandPlan) -> bool:
        if not await sandbox.ready():
            return False
        if plan.view == "git" and not await sandbox.can_commit():
            if self._required:
                raise ToolError("Not run: the sandbox masks a file that git would commit.")
            return False
        if plan.changes and not await sandbox.can_undo():
            return self._required  # the workspace is then read-only inside
        return True

    def _refuse_forbidden(self, review: Review, command: str) -> None:
        if self._guarded and (what := review.forbidden()):
            raise ToolError(FORBIDDEN.format(what=what))
        for word in review.named_words() if self._may_name_private(command) else ():
            if any(self._boundary.is_private(os.path.realpath(path)) for path in review.paths(word)):
                raise ToolError(PRIVATE.format(what=word.text))

    def _may_name_private(self, command: str) -> bool:
        """A quick test, which spares most lines the look at each path that they name."""
        text = command.casefold()
        names = (path.rpartition("/")[2].casefold() for path in self._boundary.private_paths)
        return "*" in text or "?" in text or any(name in text for name in names)

    def _unconfined(self, review: Review, title: str = "") -> Verdict:
        """The verdict on a line that runs with all the user's rights."""
        plan, doubtful = CommandPlan(changes=not review.read_only), self._guarded and review.doubtful()
        if self._yes and not doubtful:
            return Verdict(plan)
        rules = review.missing_rules(doubtful=doubtful)
        return Verdict(plan, rules, title or _("Run this command?"), doubtful)

    def _confined(self, review: Review, access: ShellAccess) -> Verdict:
        """The verdict on a line where there is a sandbox, which it may still leave."""
        view: View = "read" if self._mode == "ask" else "write"
        if view == "write" and not self._required:
            has_rules = bool(self._rulebook.allow.globs["shell"]) and not review.read_only
            if (self._yes or has_rules) and not (covered := self._unconfined(review)).rules:
                return covered
            if title := self._reason_to_leave(review, access):
                return self._unconfined(review, title)
        if view == "write" and intent.writes_git(review) and self._commits(review, access.command):
            view = "git"
        plan = CommandPlan(view, changes=view != "read" and not review.read_only)
        if self._guarded and review.doubtful(confined=True):
            return Verdict(plan, review.missing_rules(doubtful=True), _("Run this command?"), doubtful=True)
        may_ask = self._required and view != "read" and not self._yes and not self._settings.original
        if may_ask and (
            self._mode == "agent" or intent.deletes_ignored_data(review, self._git(), self._boundary.top)
        ):
            return Verdict(plan, review.missing_rules(doubtful=False), _("Run this command?"))
        return Verdict(plan)

    def _reason_to_leave(self, review: Review, access: ShellAccess) -> str:
        """The question to put before this line runs outside the sandbox, if it must."""
        if access.outside:
            return _("Run this command outside the sandbox?")
        if self._names_secret(review):
            return _("Run this command, which names a secret file, outside the sandbox?")
        if intent.deletes_ignored_data(review, self._git(), self._boundary.top):
            return _("Run this command, which deletes files that git ignores, outside the sandbox?")
        if intent.writes_git(review) and not self._commits(review, access.command):
            return _("Run this command, which changes a git repository, outside the sandbox?")
        return ""

    def _names_secret(self, review: Review) -> bool:
        """Whether the line spells out the name of a secret file or a login that the sandbox would hide."""
        for word in review.named_words():
            if word.glob and not is_secret(word.text.rstrip("*")):
                continue
            for path in filter(os.path.exists, review.paths(word)):
                real = os.path.realpath(path)
                secret = is_secret(os.path.normpath(path)) or is_secret(f"{real}/" if path.is_dir() else real)
                outside = not within(real, self._boundary.top)
                login = outside and any(within(real, folder) for folder in self._logins)
                if (secret or login) and not self._configured.has_path("read", real):
                    return True
        return False

    def _commits(self, review: Review, command: str) -> bool:
        """Whether this line may write to `.git` from inside the sandbox."""
        settings, top = self._settings, Path(self._boundary.top)
        programs = (next(on_path(name, settings, settings.folder), "/") for name in ("git", "git-lfs", "cat"))
        if not intent.only_commits(command) or any(map(self._boundary.supplies, programs)):
            return False
        git = self._git()
        if top != settings.root or not git.runs_no_programs(settings.folder):
            return False
        return git.writes_plainly(top, intent.git_subcommands(review))

    def _git(self) -> Git:
        """A new one each time, since git's settings may have changed."""
        return Git(self._settings)

    @cached_property
    def _configured(self) -> RuleSet:
        """The allow rules in the settings. Only those keep the sandbox from hiding a file."""
        return RuleSet(self._settings.permissions.allow, self._settings, deny=False)

    @cached_property
    def _logins(self) -> list[str]:
        return [os.path.realpath(path) for path in login_paths(self._boundary.home, self._settings.env)]
