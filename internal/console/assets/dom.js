// @ts-check
// The only way that anything reaches the page. Strings always become text.

/** @typedef {Node | string | number | false | null | undefined} Child */

// These could hide or reorder what an approver reads, so they are spelt out.
const invisible = /([^\P{C}\n\t]|[\p{Zl}\p{Zp}])/u;

/** @param {string} text @returns {(Node | string)[]} */
function inert(text) {
  return text.split(invisible).map((part, i) => (i % 2 ? spelt(part) : part));
}

/** @param {string} character */
function spelt(character) {
  return el("span", { class: "control" }, `\\u${character.codePointAt(0)?.toString(16).padStart(4, "0")}`);
}

/** @param {string} tag @param {Record<string, any>} attributes @param {(Child | Child[])[]} children @returns {any} */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

/** @param {Element} node @param {(Child | Child[])[]} children */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat()) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) for (const part of inert(String(child))) node.append(part);
  }
  return node;
}

/** Text that must stay on one line, such as a path. @param {string} text */
export const oneLine = (text) => text.replace(/[\n\t]/g, (c) => (c === "\n" ? "\\n" : "\\t"));

/** @param {string} page @param {Record<string, string>} query */
export const href = (page, query = {}) => `#/${page}?${new URLSearchParams(query)}`;

/** @param {Child} text @param {string} [tone] */
export const tag = (text, tone = "") => el("span", { class: `tag ${tone}` }, text);

/** @param {Child | Child[]} text */
export const dim = (text) => el("span", { class: "dim" }, text);

/** @param {string} path */
export const fileLink = (path) => el("a", { class: "mono", href: href("files", { path }) }, oneLine(path));

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => el("div", { class: "card empty" }, el("strong", {}, title), advice);

/** @param {any} error */
export const problem = (error) => el("p", { class: "problem", role: "alert" }, error.message);

/** @param {[string, Child | Child[]][]} pairs those with no value are left out */
export const facts = (pairs) => el("dl", {}, pairs.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])));

/** @param {string[]} headings @param {(Child | Child[])[][]} rows @param {string} [kind] */
export function table(headings, rows, kind = "") {
  const head = el("tr", {}, headings.map((text) => el("th", { scope: "col" }, text)));
  return el("div", { class: "card scroll" }, el("table", { class: kind }, head, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))));
}

/** @param {string} text a unified diff */
export function diff(text) {
  // Lines are counted off each hunk's header, so that a removed "-- x" cannot pass for a file's heading.
  let left = 0;
  const rows = text.replace(/\n$/, "").split("\n").map((line) => {
    let kind = "heading";
    if (left > 0 && line[0] !== "\\") {
      kind = { "+": "added", "-": "removed" }[line[0]] ?? "";
      left -= kind ? 1 : 2;
    } else {
      const hunk = line.match(/^@@ -\d+,(\d+) \+\d+,(\d+) @@/);
      left = hunk ? Number(hunk[1]) + Number(hunk[2]) : 0;
    }
    return el("div", { class: kind }, line);
  });
  return el("div", { class: "diff", tabindex: 0, role: "group", "aria-label": "Diff" }, rows);
}

/** @param {string} nanoseconds */
export const date = (nanoseconds) => new Date(Number(nanoseconds) / 1e6);

/** @param {string} nanoseconds */
export function when(nanoseconds) {
  const at = date(nanoseconds);
  const today = at.toDateString() === new Date().toDateString();
  return el("time", { class: "dim", title: at.toISOString() }, today ? at.toLocaleTimeString() : at.toLocaleString());
}

/** @param {string} nanoseconds */
export function timeLeft(nanoseconds) {
  const seconds = Math.max(0, Math.round((date(nanoseconds).getTime() - Date.now()) / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** Redraws node only when data has changed, which keeps focus and selection. @param {any} node @param {any} data @param {() => Child | Child[]} draw */
export function redraw(node, data, draw) {
  const key = JSON.stringify(data);
  if (node.drawn !== key) fill(node, draw());
  node.drawn = key;
}
