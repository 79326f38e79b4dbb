// Every session with its cost, a page at a time. It can be searched, sorted and narrowed to a project.
import { choice, choose, link } from "./address.js";
import { el, gear, icon, moment, projectName, section, stepButton, switcher, words } from "./parts.js";

export function sessionList(list) {
  const search = choice().get("search") ?? "";
  const turn = (name, label, exists, page) => stepButton(name, label, exists, () => choose({ page }));
  const filters = el(
    "div.filters",
    el("input", {
      type: "search",
      value: search,
      placeholder: words.searchHint,
      "aria-label": words.searchHint,
      // A search is one step in the history, however many keys it takes.
      onInput: (event) => choose({ search: event.target.value }, { replace: search !== "" }),
    }),
    list.project && projectFilter(list.project),
  );
  const pages = el(
    "div.stepper",
    el("span", [words[list.period], list.position].filter(Boolean).join(" · ")),
    turn("earlier", words.previousPage, list.page > 1, list.position ? list.page - 1 : null),
    turn("later", words.nextPage, list.more, list.page + 1),
  );
  const rows = list.rows.length ? el("ol", list.rows.map(row)) : el("p.nothing", words.noMatch);
  const order = switcher(words.sort, ["cost", "newest"], list.order, (order) => choose({ order }));
  return section("sessionList", words.sessionList, order, el("div.panel", filters, rows, pages));
}

function projectFilter({ folder, name }) {
  const attributes = { title: folder, "aria-label": `${name}: ${words.allProjects}` };
  return el("button.chip", { ...attributes, onClick: () => choose({ project: null }) }, name, icon("cross"));
}

function row(session) {
  const name = link({ session: session.id }, "timeline", { title: session.folder }, projectName(session.name));
  return el(
    "li",
    { key: session.id },
    el("p", name, " ", el("code", session.id)),
    session.model ? gear(session) : el("span.muted", words.deleted),
    el("span.muted", session.time && moment(session.time)),
    el("b", session.cost),
  );
}
