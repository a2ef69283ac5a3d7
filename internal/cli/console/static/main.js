// The router, and the loops that keep the page live.
//
// A view has a title, load(visit, get), which returns its data, and draw(visit, shared).
// A visit is the state of the view at one address: {id, params, data, error, paused}.
import { adoptSecret, get, queryOf } from "./api.js";
import { h, patch } from "./dom.js";
import { drawFrame } from "./frame.js";
import { empty, heading } from "./parts.js";
import calibration from "./views/calibration.js";
import decision from "./views/decision.js";
import decisions from "./views/decisions.js";
import mission from "./views/mission.js";
import missions from "./views/missions.js";
import overview from "./views/overview.js";
import session from "./views/session.js";
import sessions from "./views/sessions.js";
import waiting from "./views/waiting.js";

const views = new Map([["", overview], ["missions", missions], ["missions/", mission], ["decisions", decisions],
  ["decisions/", decision], ["sessions", sessions], ["sessions/", session], ["waiting", waiting], ["calibration", calibration]]);
const notFoundView = { title: "Not found", load: async () => ({}), draw: () => [heading("Not found"), empty("There is no such view.", h("a", { href: "#/" }, "Go to the overview"))] };

const main = document.getElementById("view");
const shared = {};
let visit, typing;

function draw() {
  drawFrame(shared, visit.section);
  const { view, data, error } = visit;
  // The banner already reports a lost connection.
  const failure = error && !shared.problem && h("p.notice", { "data-key": "error", role: "alert" }, `${error.message} (${error.code})`, data && " What you see is stale.");
  const content = data ? view.draw(visit, shared) : [heading(view.title), view.filters?.(visit), !failure && h("p.quiet", shared.problem ? "Nothing to show yet." : "Loading…")];
  patch(main, h("div.page", { "data-key": visit.path }, content[0], failure, content.slice(1)));
  main.setAttribute("aria-busy", !visit.loaded);
}

// repeat waits longer after slower work, to limit the load from a large tenant or on a busy cluster.
async function repeat(signal, work) {
  while (!signal.aborted) {
    const began = performance.now();
    await work();
    const delay = Math.min(Math.max(1000, 4 * (performance.now() - began)), shared.problem ? 1000 : 5000);
    do await new Promise((resolve) => setTimeout(resolve, delay));
    while (document.hidden && !signal.aborted);
  }
}

async function refresh(current) {
  const { signal } = current.controller;
  try {
    const data = await current.view.load(current, (path, params) => get(path, params, signal));
    Object.assign(current, { data, error: null });
  } catch (error) {
    // Results for other filters must not be shown as results for these.
    Object.assign(current, { error }, !current.succeeded && { data: null });
  }
  Object.assign(current, { loaded: true, succeeded: current.succeeded || !current.error });
  if (!signal.aborted) draw();
}

function route() {
  adoptSecret();
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id] = path.split("/"), previous = visit, stays = previous?.path === path;
  previous?.controller.abort();
  const view = views.get(id ? `${section}/` : section) ?? notFoundView;
  const current = { view, path, section, id, params: Object.fromEntries(new URLSearchParams(query)), controller: new AbortController(), data: stays && previous.data };
  visit = current;
  document.title = `${id ?? view.title} · CAIN`;
  draw();
  if (previous && !stays) {
    clearTimeout(typing);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  repeat(current.controller.signal, () => refresh(current));
}

async function checkHealth() {
  try {
    shared.health = await get("health");
    shared.problem = shared.health.problem;
    if (!shared.problem) Object.assign(shared, { tenant: shared.health.tenant, waiting: await get("waiting"), liveAt: Date.now() });
  } catch (error) {
    shared.problem = error;
  }
  draw();
}

function applyFilters() {
  const fields = [...main.querySelectorAll("input, select")].map(({ name, value }) => [name, value.trim()]);
  history.replaceState(null, "", `#/${visit.path}${queryOf(Object.fromEntries(fields))}`);
  route();
}

async function copy(button) {
  const said = await navigator.clipboard.writeText(button.dataset.copy).then(() => "Copied", () => "Could not copy: select the command instead");
  const status = document.getElementById("said");
  status.textContent = said;
  status.className = "toast";
  setTimeout(() => Object.assign(status, { textContent: "", className: "unseen" }), 2000);
}

main.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, 150);
});
main.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.closest(".pager a[href]")) target.closest(".card").scrollIntoView();
  if (target.matches("#pause")) {
    visit.paused = !visit.paused;
    draw();
  }
});
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", route);
route();
repeat(new AbortController().signal, checkHealth);
