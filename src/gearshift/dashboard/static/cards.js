// A card for each session. Choosing one narrows the timeline and the feed to it.
import { bar, el, modelName, moment, section, via, words } from "./parts.js";

export function cards(view, choose) {
  const showAll = view.chosen && el("button", { onClick: () => choose({ session: null }) }, words.showAll);
  const all = view.sessions.map((session) => card(session, session.id === view.chosen, choose));
  const body = all.length ? el("div.cards", all) : el("p.panel.nothing", words.emptyTitle);
  return section("sessions", words.sessions, showAll, body);
}

/** A click anywhere on the card chooses it. Its heading is a button, so that the keyboard can too. */
function card(session, chosen, choose) {
  const onClick = (event) => event.target.matches("code") || choose({ session: chosen ? null : session.id });
  return el(
    "article.card.panel",
    { key: session.id, class: chosen && "chosen", "data-session": session.id, onClick },
    el(
      "header",
      el("h3", el("button", { "aria-pressed": chosen, title: session.folder }, session.name)),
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
      el("dt", words.sessionModel),
      el("dd", modelName(session.model)),
      el("dt", session.state === "running" ? words.route : words.lastRoute),
      el("dd.who", modelName(session.route.model), via(session.route.via)),
    ),
    el("dl.meters", session.meters.map(meter)),
  );
}

function meter({ label, value, limit, share }) {
  const tone = share >= 0.95 ? "bad" : share >= 0.8 ? "warn" : "muted";
  const figures = el("span", el("b", value), limit && el("span.muted", ` ${limit}`));
  return [el("dt", label), el("dd", limit && bar(share, `var(--${tone})`), figures)];
}
