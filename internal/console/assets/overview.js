// @ts-check
// Edits and refusals over time, and the files that agents collide on.
import { call } from "./api.js";
import { date, dim, el, empty, fileLink, href, redraw, table, when } from "./dom.js";

const periods = { 900: "15 minutes", 3600: "hour", 86400: "day", 604800: "week" };

/** @param {any[]} counts @param {boolean} partial */
function chart(counts, partial) {
  const sum = (/** @type {string} */ field) => counts.reduce((total, count) => total + (count[field] ?? 0), 0);
  const tallest = Math.max(...counts.map((count) => (count.edits ?? 0) + (count.refusals ?? 0)));
  if (!tallest) return empty("No edits in this period", "Choose a longer one.");
  const bar = (/** @type {any} */ count) => el("div", { class: "bar", title: `${date(count.time).toLocaleString()}: ${count.edits ?? 0} edits, ${count.refusals ?? 0} refusals` },
    ["refusals", "edits"].map((field) => {
      const part = el("div", { class: field });
      part.style.height = `${(100 * (count[field] ?? 0)) / tallest}%`;
      return part;
    }));
  return el("div", { class: "card" },
    el("div", { class: "row" }, el("span", { class: "key edits" }, `■ Edits: ${sum("edits")}`), el("span", { class: "key refusals grow" }, `■ Refusals and conflicts: ${sum("refusals")}`),
      dim(`${partial ? "Only the newest entries are counted. " : ""}Tallest bar: ${tallest}`)),
    el("div", { class: "chart", role: "img", "aria-label": "Edits and refusals over time" }, counts.map(bar)),
    el("div", { class: "row" }, el("span", { class: "grow" }, when(counts[0].time)), dim("now")));
}

/** @param {import("./api.js").Visit} visit */
export function overview({ workspace, query, every }) {
  const seconds = query.get("seconds") ?? "3600";
  const body = el("div");
  const choose = (/** @type {any} */ event) => (location.hash = href("overview", { seconds: event.target.value }));
  every(10_000, async () => {
    const counted = await call("AuditService/Activity", { workspace, seconds });
    redraw(body, counted, () => [
      chart(counted.overTime, counted.partial),
      counted.files && el("h2", {}, "Most contended files"),
      counted.files && table(["File", "Refusals", "Edits"], counted.files.map((/** @type {any} */ file) => [fileLink(file.path), file.refusals ?? 0, file.edits ?? 0])),
    ]);
  });
  const period = el("select", { "aria-label": "Period", onchange: choose }, Object.entries(periods).map(([value, name]) => el("option", { value, selected: value === seconds }, `Last ${name}`)));
  return [el("div", { class: "row" }, el("div", { class: "grow" }, el("h1", {}, "Overview")), period), body];
}
