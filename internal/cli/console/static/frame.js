// What surrounds every view: the navigation, the cluster's health, and the banner when it is unreachable.
import { h, patch } from "./dom.js";
import { dateTime, localZone } from "./format.js";
import { badge, code } from "./parts.js";
import { waitingCount } from "./views/waiting.js";

const sections = [["", "Overview"], ["sessions", "Sessions"], ["missions", "Missions"], ["decisions", "Decisions"], ["waiting", "Waiting"], ["calibration", "Calibration"]];

const problemMessages = {
  NO_CONSOLE: ["cainctl is not answering.", "If it was stopped, run ", "cainctl console", " again."],
  NO_SECRET: ["This page lacks the console's secret.", "Open the link that ", "cainctl console", " printed; each run has its own."],
  EXPIRED: ["The read token has expired.", "The console holds no key to sign another: run ", "cainctl console", " again."],
  UNAVAILABLE: ["The cluster is unavailable.", "No majority of its nodes answers. The console keeps trying; ", "cainctl status", " shows which are down."],
};

export const ready = (health) => health.nodes.filter((node) => node.status?.ready).length;

function healthBadge({ health, problem }) {
  if (problem) return badge("bad", "Not live");
  if (!health) return badge("plain", "Connecting");
  return badge(ready(health) === health.nodes.length ? "good" : "warn", `Live · ${ready(health)} of ${health.nodes.length} nodes`);
}

function banner({ problem, tenant, liveAt }) {
  if (problem) {
    const [title, before, command, after] = problemMessages[problem.code] ?? ["The cluster refuses the console.", `${problem.message} (${problem.code})`];
    return h("p.bad", h("strong", title), " ", before, code(command), after, liveAt && [" ", h("strong", `What you see is stale, from ${dateTime(liveAt)}.`)]);
  }
  return tenant?.halted && h("p.warn", h("strong", "The tenant is halted."), " No action is admitted until an operator resumes it.");
}

export function drawFrame(shared, section) {
  const { health, tenant, waiting, problem } = shared, pending = waiting && waitingCount(waiting);
  patch(document.getElementById("top"),
    h("span.brand", h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), "CAIN", tenant && h("span.quiet", tenant.name)),
    h("nav", { "aria-label": "Views" }, sections.map(([path, title]) =>
      h("a", { href: `#/${path}`, "aria-current": path === section && "page" }, title,
        path === "waiting" && pending !== "0" && pending && h("span.count", pending)))),
    healthBadge(shared));
  patch(document.getElementById("banner"), banner(shared));
  patch(document.getElementById("foot"), tenant && `Read-only, as ${tenant.caller.name}, until ${dateTime(health.until)} · Cluster ${health.cluster} · Times are ${section === "sessions" ? `local (${localZone()})` : "UTC"}`);
  document.body.classList.toggle("stale", Boolean(problem));
}
