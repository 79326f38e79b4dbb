// One task's calls along an axis of time, in a lane for each model.
import { colour, el, iconButton, modelName, moment, percent, section, table, via, words } from "./parts.js";

const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const MOST_TICKS = 6;

/** `now` is where the bars of calls in flight end. */
export function timeline(task, now, choose) {
  const step = (name, to) => {
    const exists = to >= 1 && to <= task.tasks;
    const onClick = () => exists && choose({ session: task.session, task: to < task.tasks ? to : null });
    return iconButton(name, words[name], { "aria-disabled": !exists, onClick });
  };
  const controls = el(
    "div.stepper",
    el("b", { title: task.session }, task.name),
    el("span", task.position),
    step("earlier", task.task - 1),
    step("later", task.task + 1),
  );
  const body = task.calls.length ? [chart(task, now), callList(task)] : el("p.nothing", words.noCalls);
  return section("timeline", words.timeline, controls, el("div.panel", body));
}

function chart(task, now) {
  const endOf = (call) => (call.kind === "pending" ? now : call.time + call.seconds);
  const start = Math.min(...task.calls.map((call) => call.time));
  const end = Math.max(...task.calls.map(endOf), ...task.tools.map((tool) => tool.time), task.running ? now : 0);
  const span = Math.max(end - start, STEPS[0]) * 1.01;
  const at = (time) => percent((time - start) / span);
  const every = STEPS.find((step) => span / step <= MOST_TICKS) ?? Math.ceil(span / MOST_TICKS / 3600) * 3600;
  const ticks = Array.from({ length: Math.ceil(span / every) }, (_, n) => n * every);

  const track = (marks) => el("div.track", { style: { backgroundSize: `${percent(every / span)} 100%` } }, marks);
  const callBar = (call) =>
    el("i.span", {
      key: call.key,
      class: call.kind,
      title: [`${call.text}, via ${call.via}`, call.detail, call.cost].filter(Boolean).join("\n"),
      style: { left: at(call.time), width: percent((endOf(call) - call.time) / span), color: colour(call.model) },
    });
  const lane = ({ model, cost }) => {
    const calls = task.calls.filter((call) => call.model === model);
    const reasons = [...new Set(calls.map((call) => call.via))].map(via);
    const label = el("div.label", modelName(model), el("div.reasons", reasons));
    return el("div.lane", { key: model }, label, track(calls.map(callBar)), el("b", cost));
  };
  const mark = (tool) =>
    el("i.mark", { key: tool.key, class: tool.failed && "bad", title: tool.text, style: { left: at(tool.time) } });
  const tick = (seconds) => el("span", { style: { left: at(start + seconds) } }, duration(seconds, every));

  return el(
    "div.lanes",
    task.lanes.map(lane),
    task.tools.length > 0 && el("div.lane.tools", el("div.label.muted", words.tools), track(task.tools.map(mark))),
    el("div.lane.foot", el("div.axis", { "aria-hidden": true }, ticks.map(tick)), el("b", task.cost)),
  );
}

function duration(seconds, every) {
  const [size, unit] = every >= 3600 ? [3600, "h"] : every >= 60 ? [60, "min"] : [1, "s"];
  return `${(seconds / size).toLocaleString(words.language)} ${unit}`;
}

/** The same calls as a table, for the keyboard and for screen readers. */
function callList(task) {
  const row = (call) =>
    el(
      "tr",
      { key: call.key },
      el("td", moment(call.time)),
      el("td", el("div.who", modelName(call.model), via(call.via))),
      el("td", call.text, " ", el("span.muted", call.detail)),
      el("td", call.cost),
    );
  const rows = table([words.time, words.model, words.outcome, words.cost], task.calls.map(row));
  return el(
    "details.calls",
    el("summary", words.callList, task.note && el("span.muted", ` · ${task.note}`)),
    el("div.scroller", { tabIndex: 0, role: "group", "aria-label": words.callList }, rows),
  );
}
