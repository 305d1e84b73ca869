// @ts-check
// The tree of sessions across hosts, and reverting one's work.
import { call, mayApprove } from "./api.js";
import { diff, dim, el, empty, fill, href, problem, redraw, tag } from "./dom.js";

/** @param {string} workspace @param {string} session */
function previewRevert(workspace, session) {
  const body = el("div", {}, dim("Working out the change…"));
  const cancel = el("button", { onclick: () => panel.remove() }, "Close");
  const actions = el("div", { class: "row" }, cancel);
  const panel = el("section", { class: "card preview", tabindex: -1 }, el("h2", {}, `Revert ${session} and its descendants`), body, el("p"), actions);
  const failed = (/** @type {any} */ error) => {
    fill(body, problem(error));
    fill(actions, cancel);
  };
  call("AuditService/RevertSession", { workspace, session }).then((preview) => {
    const revert = () => call("AuditService/RevertSession", { workspace, session, fingerprint: preview.fingerprint }).then((done) => {
      fill(body, `Reverted as entry ${done.entry}. Every checkout follows.`);
      fill(actions, cancel);
    }, failed);
    fill(body, "Nothing has changed yet. Reverting keeps everyone else's work, and does this:", diff(preview.diff ?? ""));
    fill(actions, el("button", { class: "primary confirm", onclick: revert }, "Revert"), cancel);
  }, failed);
  return panel;
}

/** @param {import("./api.js").Visit} visit */
export function sessions({ workspace, role, every }) {
  const preview = el("div");
  const tree = el("div");
  const open = (/** @type {string} */ id) => /** @type {HTMLElement} */ (fill(preview, previewRevert(workspace, id)).firstChild).focus();
  /** @param {any[]} all */
  const draw = (all) => {
    const known = new Set(all.map((s) => s.id));
    const children = Map.groupBy(all, (s) => (known.has(s.parent) ? s.parent : ""));
    /** @param {any} s @returns {HTMLElement} */
    const item = (s) => el("li", {},
      el("div", { class: "row" },
        el("span", { class: "grow" }, el("a", { href: href("activity", { session: s.id }) }, s.id),
          dim(` on ${s.host ?? "an unnamed host"}, token ${s.principal}${s.parent && !known.has(s.parent) ? `, child of ${s.parent}` : ""}`)),
        s.sandbox && tag(s.sandbox),
        mayApprove(role) && el("button", { class: "revert", "aria-label": `Preview reverting ${s.id}`, onclick: () => open(s.id) }, "Revert…")),
      children.has(s.id) && el("ul", {}, children.get(s.id)?.map(item)));
    return el("div", { class: "card" }, el("ul", { class: "tree" }, children.get("")?.map(item)));
  };
  every(3000, async () => {
    const all = (await call("AuditService/Sessions", { workspace })).sessions ?? [];
    redraw(tree, all, () => (all.length ? draw(all) : empty("No agent has connected yet", "Give one ", el("code", {}, "agent-shim mcp"), " as an MCP server.")));
  });
  return [el("h1", {}, "Sessions"), preview, tree];
}
