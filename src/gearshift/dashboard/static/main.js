// Keeps the page in step with the store. Each request for data waits on the server until something changes.
import { cards } from "./cards.js";
import { feed, keepPlace } from "./feed.js";
import { colour, el, iconButton, words } from "./parts.js";
import { spend } from "./spend.js";
import { timeline } from "./timeline.js";
import { render } from "./vendor/preact.js";

const BREATH_MS = 150;
const RETRY_MS = 2000;
const TICK_MS = 500;

const choice = new URLSearchParams(location.hash.slice(1)); // in the address, so that a reload keeps it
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
    if (answer?.error) update({ problem: answer.error });
    else if (answer) update({ view: answer, problem: null });
    if (answer) after = answer.version ?? "";
    await new Promise((wake) => setTimeout(wake, state.problem ? RETRY_MS : BREATH_MS));
  }
}

/** The new data, `{error}`, or null if nothing has changed. */
async function ask(after, signal) {
  try {
    const response = await fetch(`data?${choice}&after=${after}`, { signal });
    if (response.status === 400) choose({ session: null, period: null, topic: null }); // a mistyped address
    return response.status === 204 ? null : await response.json();
  } catch {
    return { error: words.lost };
  }
}

function choose(changes) {
  if ("session" in changes) choice.delete("task");
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) choice.delete(name);
    else choice.set(name, value);
  }
  history.replaceState(null, "", `#${choice}`);
  setPaused(false);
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
  for (const { key } of view.spend.models) if (key) colour(key); // the dearest get the most distinct colours
  return el(
    "main.board",
    { class: state.problem && "stale" },
    cards(view, choose),
    view.timeline && timeline(view.timeline, state.now, choose),
    feed(view, choose),
    spend(view.spend, choose),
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

const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? el("code", part) : part));

document.documentElement.lang = words.language;
document.title = words.title;
document.addEventListener("visibilitychange", follow);
follow();
