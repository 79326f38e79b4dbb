"""Moved to `agent.skills`."""

from gearshift.agent.skills.skill import Skill as Skill
