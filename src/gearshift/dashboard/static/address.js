// What the viewer picked lives in the address alone, so that reloading, Back and Forward all work.
import { el } from "./parts.js";

// A field that changes clears those that only made sense with its old value.
const CLEARS = { session: "task", period: "page", project: "page", search: "page", order: "page" };

export const choice = () => new URLSearchParams(location.hash.slice(1));

/** The present address with these fields changed. An empty value removes its field. */
function addressWith(changes) {
  const fields = choice();
  for (const name of Object.keys(changes)) if (name in CLEARS) fields.delete(CLEARS[name]);
  for (const [name, value] of Object.entries(changes)) {
    if (value) fields.set(name, value);
    else fields.delete(name);
  }
  return `#${fields}`;
}

/** Change the address. With `replace`, the change adds no step to the browser's history. */
export function choose(changes, { replace = false } = {}) {
  const address = addressWith(changes);
  if (replace || address === `#${choice()}`) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

export const reveal = (section) => document.getElementById(section)?.scrollIntoView();

/** A link that changes the address, and scrolls to the section where the change shows. */
export function link(changes, section, attributes, ...children) {
  return el("a", { href: addressWith(changes), onClick: () => reveal(section), ...attributes }, ...children);
}
