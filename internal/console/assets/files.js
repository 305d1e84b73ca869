// @ts-check
// One file's history, and who wrote each line.
import { call } from "./api.js";
import { dim, el, empty, fill, href, problem, table } from "./dom.js";
import { author, entries } from "./activity.js";

const mostLines = 5000;

/** @param {any} blamed */
function blame(blamed) {
  if (!blamed.runs) return empty("This file is empty");
  let number = 0;
  const rows = [];
  for (const run of blamed.runs) {
    if (number >= mostLines) break;
    const lines = run.lines.slice(0, mostLines - number).map((/** @type {string} */ line) => el("div", { class: "line mono" }, dim(++number), el("span", {}, line)));
    rows.push([[dim(`#${run.seq} `), ...author(blamed.entries[run.seq])], lines]);
  }
  return [table(["Entry and author", "Lines"], rows, "blame"), number >= mostLines && dim("For any further lines, use coordinator audit blame.")];
}

/** @param {import("./api.js").Visit} visit */
export function files(visit) {
  const path = visit.query.get("path") ?? "";
  const input = el("input", { class: "grow mono", value: path, placeholder: "src/pay.go", "aria-label": "Path", required: true });
  const open = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = href("files", { path: input.value });
  };
  const top = [el("h1", {}, "Files"), el("form", { class: "row", onsubmit: open }, input, el("button", {}, "Open"))];
  if (!path) return [...top, el("p"), empty("Choose a file", "Type its path from the workspace's root, or follow a link from ", el("a", { href: href("activity") }, "Activity"), ".")];
  const lines = el("div");
  call("AuditService/Blame", { workspace: visit.workspace, path }).then((blamed) => fill(lines, blame(blamed)), (error) => fill(lines, problem(error)));
  return [...top, el("h2", {}, "Who wrote each line"), lines, el("h2", {}, "History"), ...entries(visit, { path }, empty("No entry concerns this path", "Check its spelling."))];
}
