// The pieces that every section uses. Preact sets each string as text, so no value can become markup.
import { h } from "./vendor/preact.js";

export const words = await (await fetch("words")).json();

/** An element from `tag.class.class`, optional attributes, and children. */
export function el(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const given = rest[0]?.constructor === Object ? rest.shift() : {};
  return h(tag, { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null }, ...rest);
}

export const percent = (share) => `${Math.min(1, Math.max(0, share)) * 100}%`;

const COLOURS = 10;
const slots = new Map();

/** A model's colour. It is given at first sight and kept, so that it never changes under the reader. */
export function colour(model) {
  if (!slots.has(model)) slots.set(model, slots.size % COLOURS);
  return `var(--series-${slots.get(model)})`;
}

/** A model in its colour, and its effort if it has one. A long name wraps, so that no part of it is lost. */
export function gear({ model, effort }) {
  const cut = model.indexOf(":") + 1;
  return el(
    "span.gear",
    el("i.dot", { style: { background: colour(model) } }),
    el(
      "span",
      el("span.muted", model.slice(0, cut)),
      el("span.id", model.slice(cut)),
      effort && el("span.effort", `@${effort}`),
    ),
  );
}

export function via(reason) {
  const setback = reason.endsWith("fallback") || reason === "shift" || reason === "retry";
  const tone = setback ? "warn" : reason === "session" ? "" : "accent";
  return el("span.tag.via", { class: tone, title: words.vias[reason] }, `via ${reason}`);
}

/** The agent behind a call or an event. The lead has no tag. */
export const agentTag = ({ agent }) => agent && el("span.tag", agent);

/** A project's name, which wraps after a slash before it wraps anywhere else. */
export const projectName = (name) => name.split(/(?<=\/)/).map((part) => [part, el("wbr")]);

/** Text in which `backticks` mark code. */
export const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? el("code", part) : part));

/** A bar that repeats a figure written beside it, and so is hidden from screen readers. */
export function bar(share, background) {
  return el("div.bar", { "aria-hidden": true }, el("i", { style: { width: percent(share), background } }));
}

const clock = new Intl.DateTimeFormat(words.language, { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat(words.language, {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
});

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const format = date.toDateString() === new Date().toDateString() ? clock : calendar;
  return el("time", { dateTime: date.toISOString() }, format.format(date));
}

/** A row of buttons of which one is pressed. Each option is also the name of its word. */
export function switcher(label, options, current, choose) {
  const button = (option) =>
    el("button", { "aria-pressed": option === current, onClick: () => choose(option) }, words[option]);
  return el("div.switcher", { role: "group", "aria-label": label }, options.map(button));
}

/** A titled region of the page. `controls` stand beside the title. */
export function section(id, title, controls, ...body) {
  return el(
    "section",
    { id, "aria-labelledby": `${id}-title` },
    el("div.heading", el("h2", { id: `${id}-title` }, title), controls),
    ...body,
  );
}

export function table(headings, rows) {
  const head = el("tr", headings.map((text) => el("th", { scope: "col" }, text)));
  return el("table", el("thead", head), el("tbody", rows));
}

const ICONS = {
  shift: "M8 13.5v-11M4 6.5l4-4 4 4",
  start: "M5 3.5v9l7.5-4.5z",
  route: "M2.5 8h11M9.5 4l4 4-4 4",
  call: "M3 3.5h10v7H8l-3 2.5v-2.5H3z",
  pending: "M8 2.5a5.5 5.5 0 1 1-5.5 5.5",
  tool: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  retry: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
  refusal: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11M4.2 4.2l7.6 7.6",
  check: "M3 8.5 6.5 12 13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  theme: "M13.5 9.5A5.7 5.7 0 0 1 6.5 2.5a5.7 5.7 0 1 0 7 7",
  earlier: "M10 3.5 5.5 8l4.5 4.5",
  later: "M6 3.5 10.5 8 6 12.5",
};

export function icon(name) {
  return el("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, el("path", { d: ICONS[name] ?? ICONS.cross }));
}

export function iconButton(name, label, attributes) {
  return el("button.square", { title: label, "aria-label": label, ...attributes }, icon(name));
}

/** A button that steps back or forward. With nowhere to go it does nothing, but keeps the focus. */
export function stepButton(name, label, exists, step) {
  return iconButton(name, label, { "aria-disabled": !exists, onClick: () => exists && step() });
}
