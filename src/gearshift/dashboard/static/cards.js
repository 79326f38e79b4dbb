// A card for each session. Choosing one narrows the timeline and the feed to it.
import { bar, el, modelName, moment, section, via, words } from "./parts.js";

export function cards(view, choose) {
  const showAll = view.chosen && el("button", { onClick: () => choose({ session: null }) }, words.showAll);
  const all = view.sessions.map((session) => card(session, session.id === view.chosen, choose));
  return section("sessions", words.sessions, showAll, el("div.cards", all));
}

function card(session, chosen, choose) {
  const onClick = () => choose({ session: chosen ? null : session.id });
  return el(
    "article.card.panel",
    { key: session.id, class: `${session.state} ${chosen ? "chosen" : ""}`, "data-session": session.id },
    el(
      "header",
      el("h3", el("button", { "aria-pressed": chosen, title: session.folder, onClick }, session.name)),
      el("span.pill", { class: session.state }, session.state_text),
    ),
    el(
      "p.about",
      el("span", { class: session.troubled ? "bad" : "" }, session.task),
      el("code", session.id),
      moment(session.time),
    ),
    el(
      "dl",
      el("div.fact", el("dt", words.sessionModel), el("dd", modelName(session.model))),
      el(
        "div.fact.route",
        el("dt", session.state === "running" ? words.route : words.lastRoute),
        el("dd", modelName(session.route.model), via(session.route.via)),
      ),
      session.meters.map(meter),
    ),
  );
}

function meter({ label, value, limit, share }) {
  const tone = share >= 0.95 ? "bad" : share >= 0.8 ? "warn" : "muted";
  return el(
    "div.meter",
    el("dt", label),
    el("dd", el("b", value), limit && [" ", el("span.muted", limit), bar(share, `var(--${tone})`)]),
  );
}
