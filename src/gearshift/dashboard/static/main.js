// Keeps the page in step with the store. Each request for data waits on the server until something changes.
import { choice, choose } from "./address.js";
import { cards } from "./cards.js";
import { feed, keepPlace } from "./feed.js";
import { colour, el, iconButton, withCode, words } from "./parts.js";
import { sessionList } from "./session-list.js";
import { spend } from "./spend.js";
import { timeline } from "./timeline.js";
import { render } from "./vendor/preact.js";

const BETWEEN_UPDATES_MS = 150;
const RETRY_MS = 1000;
const TICK_MS = 500;

const state = { view: null, problem: null, paused: false, now: 0 };
let following = new AbortController();
let tick;

function update(changes) {
  Object.assign(state, changes);
  const live = !state.paused && !state.problem;
  if (live) state.now = Date.now() / 1000;
  const [focused, restorePlace] = [document.activeElement, keepPlace()];
  render(page(), document.body);
  restorePlace();
  // Moving an element takes its focus away, and cards move when their sessions begin or end.
  if (document.activeElement !== focused) {
    (focused.isConnected ? focused : document.querySelector(".card button"))?.focus({ preventScroll: true });
  }
  clearTimeout(tick);
  if (live && state.view?.timeline?.running && !document.hidden) tick = setTimeout(update, TICK_MS);
}

/** Ask for the data anew, and again after each answer. A hidden or paused page asks for nothing. */
async function follow() {
  following.abort();
  const { signal } = (following = new AbortController());
  let after = "";
  while (!signal.aborted && !state.paused && !document.hidden) {
    const answer = await ask(after, signal);
    if (signal.aborted) return;
    if (answer?.wrong) return forget(answer.wrong);
    if (answer?.error) update({ problem: answer.error });
    else if (answer) update({ view: answer, problem: null });
    if (answer) after = answer.version ?? "";
    await new Promise((wake) => setTimeout(wake, state.problem ? RETRY_MS : BETWEEN_UPDATES_MS));
  }
}

/** The new data, `{error}`, `{wrong}` for a mistyped address, or null if nothing has changed. */
async function ask(after, signal) {
  try {
    const response = await fetch(`data?${choice()}&after=${after}`, { signal });
    return response.status === 204 ? null : await response.json();
  } catch {
    return { error: words.lost };
  }
}

/** Take these fields out of the address. It replaces the mistyped one, or Back would lead straight here again. */
function forget(fields) {
  choose(Object.fromEntries(fields.map((name) => [name, null])), { replace: true });
}

function setPaused(paused) {
  update({ paused });
  follow();
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
}

function page() {
  const { view, problem, paused } = state;
  const link = problem ? "disconnected" : paused ? "paused" : "live";
  return [
    el(
      "header.top",
      el("h1", el("img", { src: "icon.svg", alt: "" }), "Gearshift"),
      view?.team && el("span.tag.accent", words.team),
      el("span.pill", { id: "link", class: link, role: "status" }, words[link]),
      el("p.muted", words.privacy),
      iconButton("pause", words.pause, { id: "pause", "aria-pressed": paused, onClick: () => setPaused(!paused) }),
      iconButton("theme", words.theme, { id: "theme", onClick: switchTheme }),
      problem && el("p.problem", { role: "alert" }, withCode(problem)),
    ),
    view && (view.empty ? welcome() : board(view)),
  ];
}

function board(view) {
  for (const { key } of view.spend.models) if (key) colour(key); // the costliest get the most distinct colours
  const stale = state.problem && "stale";
  if (view.team) return el("main.board.team", { class: stale }, spend(view.spend));
  return el(
    "main.board",
    { class: stale },
    cards(view),
    view.timeline && timeline(view.timeline, state.now),
    feed(view),
    spend(view.spend, { linked: true }),
    sessionList(view.session_list),
  );
}

function welcome() {
  const commands = [
    [words.emptyTerminal, "gearshift"],
    [words.emptyRun, words.emptyRunCommand],
    [words.emptyDemo, "gearshift demo --dash"],
  ];
  return el(
    "main.welcome.panel",
    el("h2", words.emptyTitle),
    el("p.muted", words.emptyText),
    el("dl", commands.map(([purpose, command]) => [el("dt", purpose), el("dd", el("code", command))])),
  );
}

document.documentElement.lang = words.language;
document.title = words.title;
document.addEventListener("visibilitychange", follow);
addEventListener("hashchange", () => setPaused(false));
follow();
