"""Any mix of switches, shifts, relays, skills, refusals, outages and resumes follows docs/reference/routing.md.

`Reference` restates that page with plain names and lists, and shares no code with the router. It predicts
the model and the via of every request, and how each task ends.
"""

import asyncio
import itertools
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from workbench import FABLE, GPT, HAIKU, OPUS_5_5, SONNET, Workbench, use

from gearshift import events
from gearshift.simulator import Reply, Simulator, call, error, refusal

MODELS = [FABLE, OPUS_5_5, SONNET, HAIKU, GPT]
BY_PRICE = [HAIKU, SONNET, GPT, OPUS_5_5, FABLE]
LADDERS = {FABLE: [OPUS_5_5, SONNET], OPUS_5_5: [SONNET], SONNET: [HAIKU], HAIKU: [], GPT: []}
FAILURES = {
    "overloaded": error(529, "Overloaded"),
    "bad key": error(401, "Bad key"),
    "gone": error(404, "model: not found"),
}


def handle(model):
    return f"{'OPENAI' if model == GPT else 'CLAUDEAI'}:{model}"


def skill(model):
    return f"on-{MODELS.index(model)}"


class Reference:
    """A route is a pair of model and via. `status` is set when the task must end."""

    def __init__(self, session, allowed, on_refusal, on_outage, cools_at_once, policy, gears, named):
        self.policy, self.gears, self.named = policy, gears, named
        self.session, self.allowed = session, allowed
        self.on_refusal, self.on_outage, self.cools_at_once = on_refusal, on_outage, cools_at_once
        self.stand_ins = {}

    def new_task(self):
        self.overrides, self.hints, self.refusals, self.status = [], [], 0, None
        self.shifts, self.has_edited, self.may_shift = [], False, self.policy == "auto" and not self.named
        self.new_turn()

    def new_turn(self):
        self.fallbacks, self.refusers, self.failed = [], [], set()
        if self.cools_at_once:
            self.stand_ins = {}

    def wanted(self):
        return [(self.session, "session"), *self.shifts, *self.hints, *self.overrides, *self.fallbacks][-1]

    def server(self, model):
        return self.server(self.stand_ins[model]) if model in self.stand_ins else model

    def route(self):
        model, via = self.wanted()
        return (self.server(model), "outage fallback") if model in self.stand_ins else (model, via)

    def first_free(self, models):
        taken = {*self.refusers, *self.failed, *self.stand_ins}
        return next((model for model in models if model in self.allowed and model not in taken), None)

    def use(self, model):
        if model in self.allowed:
            self.stand_ins.pop(model, None)
            at_home = self.wanted() == (model, "session")
            self.overrides.append((model, "session" if at_home else "use"))

    def hint(self, model):
        if model in self.allowed:
            self.hints = [(model, "skill")]

    def reset(self):
        self.overrides, self.hints, self.stand_ins = [], [], {}
        self.shifts = [route for route in self.shifts if route[1] == "shift"]

    def move(self, model, via):
        self.shifts, self.hints, self.overrides = [(model, via)], [], []

    def edit(self):
        cheap, is_first = self.gears["cheap"], not self.has_edited
        self.has_edited = True
        is_cheaper = cheap in self.allowed and BY_PRICE.index(cheap) < BY_PRICE.index(self.session)
        if self.policy == "relay" and is_first and is_cheaper and self.wanted()[0] == self.session:
            self.move(cheap, "relay")
            self.may_shift = True

    def stumble(self):
        serving, top = self.wanted()[0], self.gears["top"]
        if self.policy == "relay":
            top, is_up = self.session, serving != self.session
        else:
            is_up = BY_PRICE.index(serving) < BY_PRICE.index(top) or serving == self.session != top
        if self.may_shift and is_up and top in self.allowed:
            self.move(top, "shift")
        else:
            self.status = "failed"
        self.may_shift = False

    def refuse(self, recommended):
        model = self.route()[0]
        self.refusals += 1
        self.refusers += [model] * (model not in self.refusers)
        self.resend(
            [recommended] if recommended and GPT not in (recommended, model, self.refusers[0]) else []
        )

    def resend(self, recommended):
        ladder = {"auto": recommended + LADDERS[self.refusers[0]], "off": []}
        if target := self.first_free(ladder.get(self.on_refusal, [self.on_refusal])):
            self.fallbacks = [(target, "refusal fallback")]
            self.overrides += self.fallbacks * (self.refusals >= 3)
        elif self.refusals < 3 and (
            self.on_refusal == "off" or (self.on_refusal, len(self.refusers)) == ("auto", 1)
        ):
            self.fallbacks = [(self.route()[0], "refusal fallback")]
        else:
            self.status = "refused"

    def fail(self, how):
        model, via = self.route()
        self.failed.add(model)
        outage = (
            via == "outage fallback"
            or how == "overloaded"
            or (how == "bad key" and via not in ("use", "skill"))
        )
        if outage and (target := self.first_free(self.on_outage)):
            self.stand_ins[model] = target
            return
        self.stand_ins = {m: s for m, s in self.stand_ins.items() if self.server(m) not in self.failed}
        for routes in (self.shifts, self.hints, self.overrides, self.fallbacks):
            routes[:] = [route for route in routes if self.server(route[0]) not in self.failed]
        if self.route()[0] in self.failed:
            self.status = "failed"
        elif self.route()[0] in self.refusers:
            self.resend([])


MODEL = st.sampled_from(MODELS)
MOVE = st.one_of(
    st.tuples(st.sampled_from(["work", "reset", "refuse", "refuse"]), st.none()),
    st.tuples(st.sampled_from(["edit", "edit", "stumble"]), st.none()),
    st.tuples(st.sampled_from(["use", "use", "skill", "delegate", "refuse"]), MODEL),
    st.tuples(st.just("fail"), st.sampled_from([*FAILURES, "overloaded"])),
    st.just(("refuse", None)),
)


class Routing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack, self.numbers, self.session = ExitStack(), itertools.count(), None
        root = Path(self.stack.enter_context(TemporaryDirectory())).resolve()
        self.bench = Workbench(root, self.stack.enter_context(Simulator()))
        self.wait = self.stack.enter_context(asyncio.Runner()).run
        self.booked = []

    @initialize(
        model=MODEL,
        barred=st.sets(MODEL, max_size=2),
        on_refusal=st.just("auto") | st.sampled_from(["auto", "off", *MODELS]),
        on_outage=st.lists(MODEL, max_size=3, unique=True),
        cools_at_once=st.booleans(),
        policy=st.sampled_from(["auto", "relay", "auto", "relay", "manual"]),
        gears=st.fixed_dictionaries({"top": st.just(FABLE) | MODEL, "cheap": st.just(HAIKU) | MODEL}),
        named=st.sampled_from([False, False, True]),
    )
    def configure(self, model, barred, on_refusal, on_outage, cools_at_once, policy, gears, named):
        allowed = [m for m in MODELS if m not in barred or m in (model, on_refusal)]
        self.reference = Reference(model, allowed, on_refusal, on_outage, cools_at_once, policy, gears, named)
        self.bench.sim.served["CLAUDEAI"] = MODELS[:-1]
        self.bench.config(
            f"retries = 0\n[routing]\nallow = {[handle(m) for m in allowed]}\n"
            f"refusal_fallback = {handle(on_refusal) if on_refusal in MODELS else on_refusal!r}\n"
            f"outage_fallback = {[handle(m) for m in on_outage]}\n"
            f"outage_cooldown_seconds = {1e-9 if cools_at_once else 1e9}\npolicy = {policy!r}\n"
            f"[gears]\ntop = {handle(gears['top'])!r}\ncheap = {handle(gears['cheap'])!r}"
        )
        for hinted in MODELS:
            self.bench.file(
                f".agents/skills/{skill(hinted)}/SKILL.md", f"---\nmodel: {handle(hinted)}\n---\nDo."
            )
        self.bench.env["GEARSHIFT_MODEL"] = handle(model)
        self.open(handle(model) if named else None, None)

    @rule()
    def resume(self):
        self.open(None, self.session.id)
        assert self.session.model.handle == handle(self.reference.session)

    @rule(model=MODEL)
    def the_user_changes_the_model(self, model):
        if model in self.reference.allowed:
            self.wait(self.session.set_model(handle(model)))
            self.reference.session, self.reference.named = model, True
            self.shown = (handle(model), "session")

    @rule(moves=st.lists(MOVE, min_size=3, max_size=14), preloaded=st.none() | MODEL, interrupt=st.booleans())
    def task(self, moves, preloaded, interrupt):
        reference, first = self.reference, len(self.bench.requests)
        reference.new_task()
        if preloaded:
            reference.hint(preloaded)
        steps, routes = self.foresee([*moves, ("interrupt" if interrupt else "answer", None)])
        self.bench.script(*steps, then=error(400, "This request was not foreseen."))
        result = self.wait(self.follow([skill(preloaded)] if preloaded else []))

        requests = self.bench.requests[first:]
        assert [(r.model, c.via) for r, c in zip(requests, result.calls, strict=True)] == routes
        assert result.status == reference.status
        assert {request.model for request in requests} <= set(reference.allowed)
        assert self.session.model.handle == handle(reference.session)
        for request, row in zip(requests, result.calls, strict=True):
            assert row.model == handle(request.model)
            assert row.estimated == (row.outcome == "interrupted")
            assert row.cost_usd > 0 if row.estimated else row.cost_usd == request.cost
            self.booked.append(row.cost_usd - request.cost)
        assert sum(total.cost_usd for total in self.session.totals()) == self.bench.sim.bill + sum(
            self.booked
        )

    @rule(moves=st.lists(MOVE, min_size=6, max_size=20))
    def long_task_and_resume(self, moves):
        self.task(moves, None, interrupt=False)
        self.resume()

    def foresee(self, moves):
        """The simulator's script for these moves, and the route of each request that it will get."""
        reference, steps, routes = self.reference, [], []
        for kind, value in moves:
            if reference.status:
                break
            routes.append(reference.route())
            if kind == "refuse":
                steps.append(
                    refusal(
                        "cyber", recommended_model=value, calls=[("write", {"path": "no", "content": ""})]
                    )
                )
                reference.refuse(value)
            elif kind == "fail":
                steps.append(FAILURES[value])
                reference.fail(value)
            elif kind == "interrupt":
                steps.append(Reply("Stop me. " * 200, chunk=600, stall=1700))
                reference.status = "interrupted"
            elif kind == "stumble":
                for attempt in range(4):
                    routes += [reference.route()] * bool(attempt)
                    steps.append(Reply(""))
                    reference.new_turn()
                reference.stumble()
            elif kind == "answer":
                steps.append("Done.")
                reference.status = "done"
            else:
                steps.append(
                    Reply(calls=[*self.calls(kind, value), ("read", {"path": str(next(self.numbers))})])
                )
                reference.new_turn()
                if kind == "delegate" and value in reference.allowed:
                    steps.append("Answered.")
                    routes.append((value, "delegate"))
                elif kind in ("use", "skill"):
                    (reference.use if kind == "use" else reference.hint)(value)
                elif kind == "reset":
                    reference.reset()
                elif kind == "edit":
                    reference.edit()
        return steps, routes

    def calls(self, kind, model):
        if kind == "edit":
            return [("write", {"path": f"edit-{next(self.numbers)}", "content": "1"})]
        if kind == "skill":
            return [("skill", {"name": skill(model)})]
        return (
            []
            if kind == "work"
            else [("model", {"cmd": kind, "model": model and handle(model), "prompt": "Hi"})]
        )

    async def follow(self, skills):
        async for event in self.session.stream("Work.", skills=skills):
            if isinstance(event, events.Routed):
                self.shown = (event.model, event.via)
            elif isinstance(event, events.Call) and event.via != "delegate":
                assert self.shown == (event.requested, event.via), "a change of route was not shown"
            elif isinstance(event, events.Text) and "Stop me" in event.text:
                self.session.interrupt()
        assert self.bench.sim.rejections == []
        assert not (self.bench.work / "no").exists()
        return event

    def open(self, model, resume):
        if self.session:
            resume = resume if self.booked else None  # a session with no task is not kept
            model = handle(self.reference.session) if self.reference.named and not resume else None
            self.wait(self.session.__aexit__())
        self.session = self.wait(self.bench.session(model, resume=resume).__aenter__())
        self.reference.stand_ins, self.shown = {}, (handle(self.reference.session), "session")

    def teardown(self):
        with self.stack:
            if self.session:
                self.wait(self.session.__aexit__())


TestRouting = Routing.TestCase
TestRouting.settings = settings(
    max_examples=600 if os.environ.get("GEARSHIFT_ENDURANCE") else 30,
    stateful_step_count=6,
    phases=[Phase.generate],
)

DOWN, GONE, REFUSED = FAILURES["overloaded"], FAILURES["gone"], refusal("cyber")
STEP = call("read", path="a")
CORNERS = {
    "a stand-in's refusal does not go round through the model that it stands in for": (
        f"outage_fallback = ['{OPUS_5_5}']",
        [(SONNET, DOWN), (OPUS_5_5, STEP), *[(OPUS_5_5, REFUSED)] * 3],
        "refused",
    ),
    "when the stand-in fails too, the cooldown ends early": (
        f"outage_fallback = ['{GPT}']",
        [(SONNET, DOWN), (GPT, STEP), (GPT, DOWN), (SONNET, "Done.")],
        "done",
    ),
    "a target whose stand-in fails too gives the route back": (
        f"outage_fallback = ['{GPT}']",
        [(SONNET, use(HAIKU)), (HAIKU, DOWN), (GPT, DOWN), (SONNET, "Done.")],
        "done",
    ),
    "failed targets give the route back one by one": (
        "",
        [
            (SONNET, use(HAIKU)),
            (HAIKU, use(GPT)),
            (GPT, use(FABLE)),
            (FABLE, GONE),
            (GPT, GONE),
            (HAIKU, "Done."),
        ],
        "done",
    ),
    "use ends a cooldown": (
        f"outage_fallback = ['{GPT}']",
        [(SONNET, DOWN), (GPT, use(SONNET)), (SONNET, "Done.")],
        "done",
    ),
    "use holds although a fallback turn was already on that model": (
        "",
        [(SONNET, use(OPUS_5_5)), (OPUS_5_5, REFUSED), (SONNET, use(SONNET)), (SONNET, "Done.")],
        "done",
    ),
    "a named fallback that is gone is used up": (
        f"refusal_fallback = '{GPT}'",
        [(SONNET, REFUSED), (GPT, GONE)],
        "refused",
    ),
}


@pytest.mark.parametrize(("routing", "turns", "status"), CORNERS.values(), ids=CORNERS)
async def test_where_two_rules_meet(bench, routing, turns, status):
    bench.sim.served["CLAUDEAI"] = MODELS[:-1]
    bench.config(f"retries = 0\n[routing]\n{routing}")
    bench.script(*(reply for _model, reply in turns))
    assert (await bench.run()).status == status
    assert bench.models() == [model for model, _reply in turns]
