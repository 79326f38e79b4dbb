"""Model providers on loopback, answering from a script.

The simulator speaks each vendor's protocol, rejects what the real service rejects, keeps its prompt cache
and adds up a bill. It shares no code with the rest of Gearshift, so it can judge it, or any other agent.
"""

from gearshift.simulator.billing import Prices, Usage
from gearshift.simulator.core import Simulator
from gearshift.simulator.request import Block, Request
from gearshift.simulator.script import Error, Refusal, Reply, Step, call, dropped_reasoning, error, refusal

__all__ = [
    "Block",
    "Error",
    "Prices",
    "Refusal",
    "Reply",
    "Request",
    "Simulator",
    "Step",
    "Usage",
    "call",
    "dropped_reasoning",
    "error",
    "refusal",
]
