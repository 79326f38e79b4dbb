"""Moved to `agent.skills`."""

from collections.abc import Callable

from gearshift.agent.skills import finding
from gearshift.agent.skills.skill import Skill as Skill
from gearshift.settings.schema import Settings
from gearshift.workspace.permissions.rulebook import Rulebook


def find_skills(settings: Settings, warn: Callable[[str], None]) -> dict[str, Skill]:
    """The user's skills."""
    found = finding.find_skills(Rulebook(settings, None), warn)  # type: ignore[arg-type]
    return {name: skill for name, skill in found.items() if skill.path.parent.name != "bundled"}
