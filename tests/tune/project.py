"""A project whose tests are lines of shell, so that its check takes a few milliseconds."""

import re
from decimal import Decimal

from workbench import HAIKU, OPUS

from gearshift import load_settings
from gearshift.simulator import Reply, call
from gearshift.tune.plan import Judge, TunePlan
from gearshift.tune.tuning import tune

CHECK = "for t in tests/test_*.py; do sh -e $t || exit 1; done"
STRONG, WEAK = f"CLAUDEAI:{OPUS}@high", f"CLAUDEAI:{HAIKU}"


def wanted(request):
    """The name that a trial's brief asks for."""
    return re.search(r"Define (\w+)", request.text)[1]


def solver(request):
    return (
        Reply("Done.") if request.results else call("write", path=f"lib/{wanted(request)}", content="yes\n")
    )


class Project:
    def __init__(self, bench):
        self.bench = bench
        bench.file("tests/test_start.py", "true\n")
        self.commit("Start", {"lib/start": "yes\n"})

    def commit(self, message, files):
        for name, content in files.items():
            self.bench.file(name, content)
        self.bench.commit(message)
        return self.bench.git("rev-parse", "HEAD").strip()

    def feature(self, name):
        """A commit that makes a task. Its test holds a word that no trial of it may see."""
        test = f"grep -q yes lib/{name}  # hidden_{name}\n"
        return self.commit(f"Define {name}", {f"lib/{name}": "yes\n", f"tests/test_{name}.py": test})

    def settings(self, folder="."):
        return load_settings(self.bench.work / folder, env=self.bench.env)

    async def tune(self, budget=None, *, judge=None, gears=(STRONG, WEAK), folder=".", **plan):
        budget = None if budget is None else Decimal(budget)
        plan = TunePlan(judge=judge or Judge(CHECK), gears=gears, budget=budget, **{"jobs": 2, **plan})
        before = self.copies()
        try:
            return await tune(self.settings(folder), plan, self.bench.events.append)
        finally:
            assert self.copies() == before

    def copies(self):
        return list(self.bench.home.glob("cache/tune/*"))
