// @ts-check
// The inbox of escalations, from every workspace.
import { call } from "./api.js";
import { diff, dim, el, empty, facts, fill, oneLine, problem, tag, timeLeft } from "./dom.js";

// When a request goes, the next slides under the pointer. For this long, a click was meant for the one before.
const shiftGuard = 700;
let shiftedAt = -Infinity;

/** @param {any} request @param {() => void} answered */
function card(request, answered) {
  const reason = el("input", { class: "grow", placeholder: "Reason (optional)", "aria-label": "Reason", maxlength: 500 });
  const outcome = el("div");
  const decide = async (/** @type {boolean} */ approve) => {
    try {
      await call("AdminService/Decide", { id: request.id, approve, reason: reason.value });
      answered();
    } catch (error) {
      fill(outcome, problem(error));
    }
  };
  const onClick = (/** @type {boolean} */ approve) => (/** @type {MouseEvent} */ event) => {
    if (event.detail <= 1 && performance.now() - shiftedAt > shiftGuard) decide(approve);
  };
  // A key acts only on the request that has the focus, and never by auto-repeat.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.target === reason || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "a" || event.key === "d") decide(event.key === "a");
  };
  const lineage = [request.session ?? "no session", ...(request.ancestors ?? [])].reverse().join(" › ");
  return el("article", { class: "card request", tabindex: 0, onkeydown },
    el("div", { class: "row" },
      el("h2", { class: "grow" }, `${request.session ?? request.principal} asks to ${request.tool.replace("_last_edit", "")}`),
      tag(request.mode, request.mode === "workspace-write" ? "warn" : "bad"),
      el("span", { class: "dim left" })),
    facts([
      ["Why", oneLine(request.justification)],
      ["Files", request.paths?.map((/** @type {string} */ path) => el("div", { class: "mono" }, oneLine(path)))],
      ["Session", [lineage, dim(` on ${request.host ?? "an unnamed host"}, in ${request.workspace}, with the token ${request.principal}`)]],
    ]),
    request.diff && diff(request.diff),
    el("div", { class: "row" },
      el("button", { class: "primary approve", onclick: onClick(true) }, "Approve ", el("kbd", {}, "a")),
      el("button", { class: "danger deny", onclick: onClick(false) }, "Deny ", el("kbd", {}, "d")),
      reason),
    outcome);
}

/** @param {import("./api.js").Visit} visit */
export function approvals({ every }) {
  const list = el("div", { "aria-live": "polite" });
  const none = empty("Nothing is waiting for you", "When an agent asks for more access than its sandbox gives, the request appears here.");
  none.hidden = true;
  /** @type {Map<string, any>} */
  const cards = new Map();
  const refresh = async () => {
    const waiting = (await call("AdminService/ListApprovals")).approvals ?? [];
    for (const [id, node] of cards) {
      if (waiting.some((/** @type {any} */ request) => request.id === id && request.diff === node.shownDiff)) continue;
      node.remove();
      cards.delete(id);
      shiftedAt = performance.now();
    }
    // New requests go below, so nothing moves under a pointer that is about to click.
    for (const request of waiting) {
      if (!cards.has(request.id)) {
        cards.set(request.id, Object.assign(list.appendChild(card(request, () => refresh().catch(() => {}))), { shownDiff: request.diff }));
      }
      fill(cards.get(request.id).querySelector(".left"), `${timeLeft(request.expires)} left`);
    }
    none.hidden = waiting.length > 0;
    if (list.isConnected) document.title = waiting.length ? `(${waiting.length}) Anchorage` : "Anchorage";
  };
  document.onkeydown = (event) => {
    const step = { j: 1, k: -1 }[event.key];
    if (!step || !list.isConnected || event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
    const all = [...list.children];
    all[Math.max(0, all.findIndex((node) => node.contains(document.activeElement)) + step)]?.focus();
  };
  every(700, refresh);
  return [el("div", { class: "row" }, el("div", { class: "grow" }, el("h1", {}, "Approvals")), el("span", { class: "dim keys" }, el("kbd", {}, "j"), " ", el("kbd", {}, "k"), " choose a request")), none, list];
}
