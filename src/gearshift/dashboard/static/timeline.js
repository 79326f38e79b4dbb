// One task's calls along an axis of time, in a lane for each gear.
import { choose } from "./address.js";
import { agentTag, colour, el, gear, moment, percent, section, stepButton, table, via, words } from "./parts.js";

const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const MOST_TICKS = 6;
const LABELLED = 0.92; // of the axis. A label nearer to its end would stick out.

/** `now` is where the bars of calls in flight end. */
export function timeline(task, now) {
  const step = (name, to) => {
    const go = () => choose({ session: task.session, task: to < task.tasks ? to : null });
    return stepButton(name, words[name], to >= 1 && to <= task.tasks, go);
  };
  const controls = el(
    "div.stepper",
    el("b", { title: task.session }, task.name),
    el("span", task.position),
    step("earlier", task.task - 1),
    step("later", task.task + 1),
  );
  const body = task.calls.length ? [chart(task, now), legend(task), callList(task)] : el("p.nothing", words.noCalls);
  return section("timeline", words.timeline, controls, el("div.panel", body, viaLegend()));
}

function chart(task, now) {
  const endOf = (call) => (call.kind === "pending" ? now : call.time + call.seconds);
  const times = [...task.calls, ...task.tools, ...task.checks].map((item) => item.time);
  const start = Math.min(...times);
  const end = Math.max(...times, ...task.calls.map(endOf), task.running ? now : 0);
  const span = Math.max(end - start, STEPS[0]) * 1.01;
  const at = (time) => percent((time - start) / span);
  const every = STEPS.find((step) => span / step <= MOST_TICKS) ?? Math.ceil(span / MOST_TICKS / 3600) * 3600;
  const ticks = Array.from({ length: Math.ceil((span * LABELLED) / every) }, (_, n) => n * every);

  const track = (marks) => el("div.track", { style: { backgroundSize: `${percent(every / span)} 100%` } }, marks);
  const callBar = (call) =>
    el("i.span", {
      key: call.key,
      class: call.kind,
      title: [`${call.text}, via ${call.via}`, call.reason, call.detail, call.cost].filter(Boolean).join("\n"),
      style: { left: at(call.time), width: percent((endOf(call) - call.time) / span), color: colour(call.model) },
    });
  const lane = ({ model, effort, cost }) => {
    const calls = task.calls.filter((call) => call.model === model && call.effort === effort);
    const reasons = [...new Set(calls.map((call) => call.via))].map(via);
    const label = el("div.label", gear({ model, effort }), el("div.reasons", reasons));
    return el("div.lane", { key: `${model}@${effort}` }, label, track(calls.map(callBar)), el("b", cost));
  };
  const mark = ({ key, kind, text, time }) => el("i.mark", { key, class: kind, title: text, style: { left: at(time) } });
  const markLane = (name) =>
    task[name].length > 0 && el("div.lane.marks", el("div.label.muted", words[name]), track(task[name].map(mark)));
  const tick = (seconds) => el("span", { style: { left: at(start + seconds) } }, duration(seconds, every));

  return el(
    "div.lanes",
    task.lanes.map(lane),
    markLane("tools"),
    markLane("checks"),
    el("div.lane.foot", el("div.axis", { "aria-hidden": true }, ticks.map(tick)), el("b", task.cost)),
  );
}

function duration(seconds, every) {
  const [size, unit] = every >= 3600 ? [3600, "h"] : every >= 60 ? [60, "min"] : [1, "s"];
  return `${(seconds / size).toLocaleString(words.language)} ${unit}`;
}

/** What each kind of bar and mark in this chart means. */
function legend(task) {
  const drawn = new Set([...task.calls, ...task.tools, ...task.checks].map((item) => item.kind));
  const entry = ([shape, kind, text]) => drawn.has(kind) && el("span", el(`i.${shape}.${kind}`), text);
  const entries = [
    ["span", "call", words.markCall],
    ["span", "broken", words.markBroken],
    ["span", "pending", words.markPending],
    ["mark", "tool", words.markTool],
    ["mark", "tool_error", words.markToolError],
    ["mark", "check_passed", words.markPassed],
    ["mark", "check_failed", words.markFailed],
  ];
  return el("p.legend", entries.map(entry), task.note && el("span", task.note));
}

function viaLegend() {
  const entry = ([reason, meaning]) => [el("dt", via(reason)), el("dd", meaning)];
  return el("details.vias", el("summary", words.viaLegend), el("dl", Object.entries(words.vias).map(entry)));
}

/** The same calls as a table, with the tokens that explain each cost. */
function callList(task) {
  const row = (call) =>
    el(
      "tr",
      { key: call.key },
      el("td", moment(call.time)),
      el("td", el("p.who", gear(call), via(call.via), agentTag(call))),
      el("td", call.text, " ", call.tag && el("span.tag.warn", call.tag), call.reason && el("p.muted", call.reason)),
      [...call.tokens, call.cost].map((figure) => el("td", figure)),
    );
  const rows = table([words.time, words.gear, words.outcome, ...words.tokens, words.cost], task.calls.map(row));
  return el(
    "details.calls",
    el("summary", words.callList),
    el("div.scroller", { tabIndex: 0, role: "group", "aria-label": words.callList }, rows),
  );
}
