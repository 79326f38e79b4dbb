// What a period cost. Every bar has its figure as text, so the charts also read without sight or colour.
import { choose, link } from "./address.js";
import { bar, colour, el, gear, percent, section, switcher, via, words } from "./parts.js";

const MOST_LABELS = 6;

/** With `linked`, each project leads to its sessions. */
export function spend(figures, { linked = false } = {}) {
  const periods = ["today", "week", "month", "all"];
  const controls = switcher(words.spend, periods, figures.period, (period) => choose({ period }));
  if (!figures.calls) return section("spend", words.spend, controls, el("p.panel.nothing", words.noSpend));
  const { total, alone, cache, shifts } = figures;
  const pair = ({ label, value, share }, n) => [
    el("span", label),
    bar(share, n ? "var(--faint)" : "var(--accent)"),
    el("span", value),
  ];
  const slice = ({ share }, n) => el("i", { class: `cache-${n}`, style: { flexGrow: share } });
  const entry = ({ text }, n) => el("span", el("i.dot", { class: `cache-${n}` }), text);
  const project = ({ key, name }) =>
    linked ? link({ project: key, search: null }, "sessionList", { title: key }, name) : name;
  const reason = ({ key }) => [via(key), " ", el("small.muted", words.vias[key])];
  return section(
    "spend",
    words.spend,
    controls,
    el(
      "div.tiles",
      tile("total", total),
      tile("alone", alone, alone.bars && el("div.pairs", alone.bars.map(pair))),
      tile("cache", cache, el("div.slices", cache.parts.map(slice)), el("p.legend", cache.parts.map(entry))),
      tile("shifts", shifts),
    ),
    el(
      "div.charts",
      columns(figures),
      figures.users.length > 0 && ranking("byUser", figures.users, (row) => row.name),
      ranking("byGear", figures.gears, gear),
      ranking("byVia", figures.vias, reason),
      ranking("byModel", figures.models, gear),
      ranking("byProject", figures.projects, project),
    ),
  );
}

function tile(name, { value, tone, notes = [] }, ...body) {
  const lines = notes.map((note) => el("p.muted", note));
  return el("div.tile.panel", { id: name }, el("h3", words[name]), el("p.figure", { class: tone }, value), ...body, lines);
}

/** The last row may stand for all the rest. It has a name and no key. */
function ranking(name, rows, label) {
  const line = (row) =>
    el(
      "li",
      { key: row.key },
      el("p.label", "key" in row ? label(row) : row.name),
      el("b", row.cost),
      bar(row.share, row.model ? colour(row.model) : "var(--faint)"),
      el("small.muted", row.detail),
    );
  return el("div.ranking.panel", { id: name }, el("h3", words[name]), el("ol", rows.map(line)));
}

const day = new Intl.DateTimeFormat(words.language, { day: "numeric", month: "short", timeZone: "UTC" });
const month = new Intl.DateTimeFormat(words.language, { month: "short", year: "numeric", timeZone: "UTC" });

function columns({ columns, columns_title, scale }) {
  const every = Math.ceil(columns.length / MOST_LABELS);
  const part = ({ model, share }) => el("i", { style: { height: percent(share), background: colour(model) } });
  const column = ({ key, cost, unpriced, parts }, n) => {
    const name = (key.length > "YYYY-MM".length ? day : month).format(new Date(key));
    const label = (columns.length - 1 - n) / every; // counted from the last, which always has one
    const used = parts.length > 0 || unpriced;
    return el(
      "li",
      { key, "aria-hidden": !used, class: n < columns.length / 2 ? "early" : "late" },
      parts.map(part),
      unpriced && el("span.unpriced", { "aria-hidden": true }, "?"),
      el("span.tip", `${name}: ${cost}`),
      Number.isInteger(label) && el("span.name", { "aria-hidden": true, class: label % 2 && "minor" }, name),
    );
  };
  return el(
    "div.panel.days",
    el("h3", columns_title),
    el(
      "div.plot",
      el("div.scale", { "aria-hidden": true }, scale.map((text) => el("span", text))),
      el("ol.columns", { tabIndex: 0, "aria-label": columns_title, onKeyDown: walk }, columns.map(column)),
    ),
  );
}

/** The arrow keys move the tip from column to column. It starts on the last. */
function walk(event) {
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  const from = event.currentTarget.querySelector("[data-shown]") ?? event.currentTarget.lastElementChild;
  if (!side || !from[side]) return;
  event.preventDefault();
  from.toggleAttribute("data-shown", false);
  from[side].toggleAttribute("data-shown", true);
}
