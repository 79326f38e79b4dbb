// What a period cost. Every bar has its figure as text, so the charts also read without sight or colour.
import { bar, colour, el, modelName, percent, section, switcher, table, words } from "./parts.js";

const MOST_LABELS = 6;

export function spend(figures, choose) {
  const periods = ["today", "week", "month", "all"];
  const controls = switcher(words.spend, periods, figures.period, (period) => choose({ period }));
  if (!figures.calls) return section("spend", words.spend, controls, el("p.panel.nothing", words.noSpend));
  const { total, alone, cache } = figures;
  const pair = ({ label, value, share }, n) => [
    el("span", label),
    bar(share, n ? "var(--faint)" : "var(--accent)"),
    el("span", value),
  ];
  const slice = ({ share }, n) => el("i", { class: `cache-${n}`, style: { flexGrow: share } });
  const entry = ({ text }, n) => el("span", el("i.dot", { class: `cache-${n}` }), text);
  return section(
    "spend",
    words.spend,
    controls,
    el(
      "div.tiles",
      tile("total", total),
      tile("alone", alone, alone.bars && el("div.pairs", alone.bars.map(pair))),
      tile("cache", cache, el("div.slices", cache.parts.map(slice)), el("p.legend", cache.parts.map(entry))),
    ),
    el(
      "div.charts",
      ranking("byModel", figures.models, (row) => modelName(row.key), colour),
      columns(figures),
      ranking("byProject", figures.projects, (row) => el("span.id", { title: row.key }, row.name), () => "var(--muted)"),
    ),
  );
}

function tile(name, { value, tone, notes = [] }, ...body) {
  const lines = notes.map((note) => el("p.muted", note));
  return el("div.tile.panel", { id: name }, el("h3", words[name]), el("p.figure", { class: tone }, value), ...body, lines);
}

function ranking(name, rows, label, fill) {
  const line = (row) =>
    el(
      "tr",
      { key: row.key },
      el("th", { scope: "row" }, row.key ? label(row) : row.name, bar(row.share, row.key ? fill(row.key) : "var(--faint)")),
      el("td.muted", row.calls),
      el("td.muted", row.cache),
      el("td", el("b", row.cost)),
    );
  const headings = [el("h3", words[name]), words.calls, words.cached, words.cost];
  return el("div.ranking.panel", { id: name }, table(headings, rows.map(line)));
}

const day = new Intl.DateTimeFormat(words.language, { day: "numeric", month: "short", timeZone: "UTC" });
const month = new Intl.DateTimeFormat(words.language, { month: "short", year: "numeric", timeZone: "UTC" });

function columns({ columns, columns_title, scale }) {
  const every = Math.ceil(columns.length / MOST_LABELS);
  const part = ({ model, share }) => el("i", { style: { height: percent(share), background: colour(model) } });
  const column = ({ key, cost, unpriced, parts }, n) => {
    const name = (key.length > "YYYY-MM".length ? day : month).format(new Date(key));
    const used = parts.length > 0 || unpriced;
    return el(
      "li",
      { key, "aria-hidden": !used, class: n < columns.length / 2 ? "early" : "late" },
      parts.map(part),
      unpriced && el("span.unpriced", { "aria-hidden": true }, "?"),
      el("span.tip", `${name}: ${cost}`),
      (columns.length - 1 - n) % every === 0 && el("span.name", { "aria-hidden": true }, name),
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
