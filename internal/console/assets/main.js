// @ts-check
// Signing in, the header, and which page is shown.
import { call, mayApprove } from "./api.js";
import { el, empty, fill, href, problem } from "./dom.js";
import { activity } from "./activity.js";
import { approvals } from "./approvals.js";
import { files } from "./files.js";
import { fleet } from "./fleet.js";
import { overview } from "./overview.js";
import { sessions } from "./sessions.js";

const pages = { approvals, activity, sessions, fleet, files, overview };
const [header, main, trouble] = ["header", "main", "#trouble"].map((name) => /** @type {HTMLElement} */ (document.querySelector(name)));
const brand = () => el("span", { class: "brand" }, el("img", { src: "assets/icon.svg", alt: "", width: 20, height: 20 }), "Anchorage");

// Each showing of a page has a number, and its timers stop once there is a later one.
let showing = 0;

/** @param {any} [error] */
function signIn(error) {
  showing++;
  sessionStorage.removeItem("token");
  trouble.hidden = true;
  const token = el("input", { type: "password", class: "grow", "aria-label": "Token", placeholder: "Token", required: true, pattern: "\\s*[!-~]+\\s*" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    sessionStorage.setItem("token", token.value.trim());
    show();
  };
  fill(header, brand());
  fill(main, el("form", { class: "card sign-in", onsubmit: submit },
    el("h1", {}, "Sign in"),
    el("p", { class: "dim" }, "Use the admin token from the coordinator's first start, or make one: ", el("code", {}, "coordinator token create --role approver --name NAME")),
    el("div", { class: "row" }, token, el("button", { class: "primary" }, "Sign in")),
    error && problem(error)));
  token.focus();
}

/** @param {number} mine @returns {import("./api.js").Visit["every"]} */
const timers = (mine) => async (ms, refresh) => {
  for (; showing === mine; await new Promise((done) => setTimeout(done, ms))) {
    try {
      await refresh();
      trouble.hidden = true;
    } catch (/** @type {any} */ error) {
      if (showing !== mine) return;
      if (error.code === "unauthenticated") return signIn(error);
      fill(trouble, error.message);
      trouble.hidden = false;
    }
  }
};

/** @param {any} me @param {string[]} names @param {string} current @param {string} workspace */
function drawHeader(me, names, current, workspace) {
  const choose = (/** @type {any} */ event) => {
    sessionStorage.setItem("workspace", event.target.value);
    show();
  };
  const link = (/** @type {string} */ name) => el("a", { href: href(name), "aria-current": name === current && "page" }, name[0].toUpperCase() + name.slice(1));
  fill(header, brand(), el("nav", {}, names.map(link)),
    workspace && el("select", { "aria-label": "Workspace", onchange: choose }, me.workspaces.map((/** @type {string} */ name) => el("option", { value: name, selected: name === workspace }, name))),
    el("button", { onclick: () => signIn(), title: `${me.name} (${me.role})` }, "Sign out"));
}

async function show() {
  const mine = ++showing;
  const linked = location.hash.match(/^#token=(.+)/);
  if (linked) {
    sessionStorage.setItem("token", linked[1]);
    history.replaceState(null, "", location.pathname);
  }
  if (!sessionStorage.getItem("token")) return signIn();
  let me;
  try {
    me = await call("AuditService/Whoami");
  } catch (/** @type {any} */ error) {
    if (error.code !== "unavailable") return signIn(error);
    fill(main, problem(error));
    return void setTimeout(() => showing === mine && show(), 1000);
  }
  if (showing !== mine) return;
  const names = Object.keys(pages).filter((name) => name !== "approvals" || mayApprove(me.role));
  const [, asked, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const name = /** @type {keyof pages} */ (names.includes(asked) ? asked : names[0]);
  const workspace = me.workspaces?.find((/** @type {string} */ w) => w === sessionStorage.getItem("workspace")) ?? me.workspaces?.[0] ?? "";
  const every = timers(mine);
  document.title = "Anchorage";
  drawHeader(me, names, name, workspace);
  if (workspace || name === "approvals") return void fill(main, pages[name]({ workspace, role: me.role, query: new URLSearchParams(query), every }));
  fill(main, empty("There is no workspace yet", "In your project, run ", el("code", {}, "agent-shim attach"), "."));
  every(2000, async () => void ((await call("AuditService/Whoami")).workspaces && show()));
}

addEventListener("hashchange", show);
show();
