// @ts-check
// Checkouts and claims.
import { call, mayApprove } from "./api.js";
import { date, dim, el, empty, fileLink, fill, oneLine, problem, redraw, table, tag, when } from "./dom.js";

// A checkout reports at least once a minute.
const silentAfter = 150_000;

/** @param {any} checkout @param {number} head */
function state(checkout, head) {
  const lag = head - Number(checkout.entry ?? 0);
  if (Date.now() - date(checkout.seen).getTime() > silentAfter) return [tag("silent", "bad"), " since ", when(checkout.seen)];
  if (checkout.stopped) return [tag("stopped", "bad"), el("div", { class: "dim" }, checkout.stopped)];
  return lag > 0 ? tag(`${lag} behind`, "warn") : tag("up to date", "good");
}

/** @param {string[] | undefined} paths @param {number} count @param {string} command */
function listed(paths, count, command) {
  if (!paths) return dim("none");
  return [...paths.map((path) => el("div", {}, fileLink(path))), count > paths.length && dim(`and ${count - paths.length} more`), el("div", { class: "dim" }, "There, run ", el("code", {}, command))];
}

/** @param {import("./api.js").Visit} visit */
export function fleet({ workspace, role, every }) {
  const [checkouts, claims, outcome] = [el("div"), el("div"), el("div")];
  const breakClaim = (/** @type {string} */ path) => call("AdminService/BreakClaim", { workspace, path }).then(() => fill(outcome), (error) => fill(outcome, problem(error)));
  every(1500, async () => {
    const [listing, claimed] = await Promise.all([call("AuditService/Checkouts", { workspace }), call("AdminService/ListClaims", { workspace })]);
    redraw(checkouts, [listing, new Date().getMinutes()], () => listing.checkouts
      ? table(["Checkout", "State", "Held", "Conflicts"], listing.checkouts.map((/** @type {any} */ c) => [
        [c.host, el("div", { class: "mono dim" }, c.root)], state(c, Number(listing.head ?? 0)),
        listed(c.held, c.heldCount, "agent-shim status"), listed(c.conflicts, c.conflictCount, "agent-shim conflicts"),
      ]))
      : empty("No checkout is attached", "On each host, run ", el("code", {}, "agent-shim attach"), "."));
    redraw(claims, claimed, () => claimed.claims
      ? table(["Path", "Session", "Note", "Until", ""], claimed.claims.flatMap((/** @type {any} */ claim) => claim.holds.map((/** @type {any} */ hold) => [
        el("code", {}, oneLine(hold.path)), [claim.session, dim(` on ${claim.host}`)], oneLine(hold.note ?? ""), when(hold.expires),
        mayApprove(role) && el("button", { class: "danger", onclick: () => breakClaim(hold.path) }, "Break"),
      ])))
      : empty("No path is claimed", "Agents claim paths for wide changes, with the claim tool."));
  });
  return [el("h1", {}, "Checkouts"), checkouts, el("h2", {}, "Claims"), claims, outcome];
}
