// The feed, newest first.
import { el, icon, modelName, moment, section, switcher, via, words } from "./parts.js";

export function feed({ feed: lines, topic }, choose) {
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
  return el(
    "li",
    { key: line.key, class: line.kind },
    icon(line.kind === "tool_error" ? "tool" : line.kind),
    el("p.what", el("b", line.text), line.tag && el("span.tag.warn", line.tag)),
    el("p.when", el("span", { title: line.session }, line.name), moment(line.time)),
    line.model && el("p.who", modelName(line.model), showVia && via(line.via)),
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
