"""The policies that a user can choose. A new one takes a file of its own, and a place in this list."""

from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.routing.policies.auto import Auto
from gearshift.routing.policies.base import Policy
from gearshift.routing.policies.relay import Relay
from gearshift.settings.schema import Routing

POLICIES = {policy.name: policy for policy in (Auto, Relay, Policy)}


def policy_named(name: str) -> type[Policy]:
    """The policy of this name, in any letter case."""
    if policy := POLICIES.get(name.strip().lower()):
        return policy
    message = _("There is no policy named {name}. The policies are {names}.")
    raise SettingsError(message.format(name=name, names=", ".join(POLICIES)))


def configured_policy(routing: Routing) -> type[Policy]:
    """The policy in the settings. The kill switch exists to govern cost, so it makes `manual` the default."""
    return policy_named(routing.policy or ("auto" if routing.model_tool else "manual"))
