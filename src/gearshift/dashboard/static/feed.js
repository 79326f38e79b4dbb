// The feed, newest first.
import { choose, link } from "./address.js";
import { agentTag, el, gear, icon, moment, projectName, section, switcher, via, withCode, words } from "./parts.js";

const ICONS = { tool_error: "tool", done: "check", check_passed: "check" };

export function feed({ feed: lines, topic }) {
  return section(
    "feed",
    words.feed,
    switcher(words.feed, ["everything", "routing"], topic, (topic) => choose({ topic })),
    el(
      "div.lines.panel",
      { tabIndex: 0, role: "group", "aria-label": words.feed },
      lines.length ? el("ol", lines.map(row)) : el("p.nothing", words.noLines),
    ),
  );
}

function row(line) {
  const showVia = line.via && (line.kind === "route" || line.via !== "session");
  const shifted = line.kind === "route" && line.via === "shift";
  // Tab skips these links, of which there can be 150. The list of sessions leads to the same places.
  const attributes = { title: line.session, tabIndex: -1 };
  const session = link({ session: line.session, task: line.task }, "timeline", attributes, projectName(line.name));
  return el(
    "li",
    { key: line.key, class: line.kind },
    icon(shifted ? "shift" : (ICONS[line.kind] ?? line.kind)),
    el("p.what", el("b", line.text), line.tag && el("span.tag.warn", line.tag), agentTag(line)),
    el("p.when", session, moment(line.time)),
    line.model && el("p.who", gear(line), showVia && via(line.via)),
    line.reason && el("p.reason", withCode(line.reason)),
    line.detail && el("p.figures", el("span", line.detail), el("span", line.cost)),
  );
}

/** Call before the feed is redrawn, and its result after: a reader who has scrolled stays on the same line. */
export function keepPlace() {
  const box = document.querySelector(".lines");
  const line = box?.scrollTop && [...box.querySelectorAll("li")].find((item) => item.offsetTop >= box.scrollTop);
  const offset = line && line.offsetTop - box.scrollTop;
  return () => {
    if (line?.isConnected) box.scrollTop = line.offsetTop - offset;
  };
}
