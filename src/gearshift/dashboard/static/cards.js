// A card for each session. Choosing one narrows the timeline and the feed to it.
import { choose, reveal } from "./address.js";
import { bar, el, gear, moment, projectName, section, via, withCode, words } from "./parts.js";

export function cards(view) {
  const find = () => {
    document.querySelector("#sessionList input").focus({ preventScroll: true });
    reveal("sessionList");
  };
  const narrowed = view.chosen || view.not_found;
  const controls = el(
    "div.filters",
    narrowed && el("button", { onClick: () => choose({ session: null }) }, words.showAll),
    el("button", { onClick: find }, words.findSession),
  );
  const all = view.sessions.map((session) => card(session, session.id === view.chosen));
  return section(
    "sessions",
    words.sessions,
    controls,
    view.not_found && el("p.problem", { role: "alert" }, withCode(view.not_found)),
    all.length ? el("div.cards", all) : el("p.panel.nothing", words.emptyTitle),
  );
}

/** A click anywhere on the card chooses it. Its heading is a button, so that the keyboard can too. */
function card(session, chosen) {
  const onClick = (event) => event.target.matches("code") || choose({ session: chosen ? null : session.id });
  return el(
    "article.card.panel",
    { key: session.id, class: chosen && "chosen", "data-session": session.id, onClick },
    el(
      "header",
      el("h3", el("button", { "aria-pressed": chosen, title: session.folder }, projectName(session.name))),
      el("span.pill", { class: session.state }, session.state_text),
    ),
    el(
      "p.about",
      el("code", session.id),
      el("span", { class: session.troubled && "bad" }, session.task),
      moment(session.time),
    ),
    el(
      "dl.facts",
      session.model && [el("dt", words.sessionGear), el("dd", gear(session))],
      el("dt", session.state === "running" ? words.route : words.lastRoute),
      el("dd.who", gear(session.route), via(session.route.via)),
    ),
    el("dl.meters", session.meters.map(meter)),
  );
}

function meter({ label, value, limit, share, warning }) {
  const tone = share >= 0.95 ? "bad" : warning ? "warn" : "muted";
  const figures = el("span", el("b", value), limit && el("span.muted", ` ${limit}`));
  return [
    el("dt", label),
    el("dd", limit && bar(share, `var(--${tone})`), figures),
    warning && el("dd.warning", { class: tone }, warning),
  ];
}
