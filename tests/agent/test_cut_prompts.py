"""A local server that drops part of a prompt without saying so is noticed from its counts."""

import pytest
from workbench import words

from gearshift.simulator import Reply, call

WARNING = "may be cutting the prompt"


@pytest.fixture
def box(bench):
    """A model on a local server that does not tell its window."""
    url = bench.sim.base_url("BOX", protocol="openai_chat")
    bench.config(f'[providers.BOX]\nprotocol = "openai_chat"\nbase_url = "{url}"\nlocal = true')
    return "BOX:big"


@pytest.mark.parametrize(("read", "warnings"), [(4096, 1), (4500, 0)])
async def test_delegates_that_read_exactly_a_window_draw_one_warning(bench, box, read, warnings):
    for name in ("a.txt", "b.txt"):
        bench.file(name, words(20_000))
    order = call("model", cmd="delegate", model=box, prompt="Sum up.", inputs=["*.txt"], each=True)
    bench.script(order, *[Reply("Words.", usage={"input": read, "output": 2})] * 2, "Done.")
    await bench.run()
    assert bench.notices().count(WARNING) == warnings


@pytest.mark.parametrize(
    ("second", "warned"),
    [(3700, True), (4300, False), (400, False)],
    ids=["shrinks", "grows", "uncached only"],
)
async def test_a_count_that_shrinks_as_the_history_grows_draws_a_warning(bench, box, second, warned):
    bench.file("a.txt", words(1600))
    first = Reply(calls=[("read", {"path": "a.txt"})], usage={"input": 3900, "output": 9})
    bench.script(first, Reply("Done.", usage={"input": second, "cache_read": 0, "output": 2}))
    await bench.run(words(12_000), model=box)
    assert (WARNING in bench.notices()) == warned
