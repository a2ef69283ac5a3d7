import { h } from "../dom.js";
import { count, plural, sentence, words } from "../format.js";
import { ready } from "../frame.js";
import { badge, budget, card, empty, heading, missionLink, table, tightest, tile } from "../parts.js";
import { decisionTable, noDecisions } from "./decisions.js";
import { noMissions, total } from "./missions.js";
import { kinds, size, waitingCount } from "./waiting.js";

function nodeRow({ name, member, status }) {
  if (!status) return [name, h("strong", name), badge("bad", "No answer"), member === "voter" ? "" : member, ""];
  const role = member === "voter" ? sentence(status.role) : sentence(member);
  return [name, h("strong", name), status.ready ? badge("good", "Ready") : badge("warn", "Not ready"),
    status.role === "leader" ? h("strong", role) : role, count(status.journal_size)];
}

function tiles({ health, waiting, problem }, { missions, calibration }) {
  const leader = health.nodes.find((node) => node.status?.role === "leader" && node.status.ready);
  const others = Object.entries(missions.counts).filter(([status]) => status !== "ACTIVE").map(([status, n]) => `${count(n)} ${words(status)}`);
  return h("dl.tiles",
    problem ? tile("Cluster", "Unknown", "Unreachable")
      : tile("Cluster", ready(health) === health.nodes.length ? "Healthy" : "Degraded", leader ? `${leader.name} is the leader, in term ${leader.status.term}` : "The leader did not answer"),
    tile("Active missions", count(missions.counts.ACTIVE ?? 0), others.join(", ") || `${count(total(missions))} in all`),
    tile("Waiting", waiting ? waitingCount(waiting) : "…", "for a person"),
    tile("Forecasts", calibration.drifting ? "Drifting" : calibration.scored ? "No drift found" : "Not scored", plural(calibration.scored, "scored outcome")));
}

function needs(waiting) {
  const open = kinds.filter(({ key }) => waiting[key].items.length);
  if (!open.length) return empty("Nothing is waiting.", "Approvals and unknown actions will appear here.");
  return h("ul.rows", open.map(({ key, title }) => h("li", { "data-key": key }, h("a", { href: "#/waiting" }, title), badge("warn", size(waiting[key])))));
}

function nearest(missions) {
  const limited = missions.items.filter((m) => m.nearest).slice(0, 4);
  if (!limited.length) return total(missions) ? empty("No active mission has a limit.") : noMissions();
  return h("ul.rows.stacked", limited.map((m) => h("li", { "data-key": m.mission_id }, missionLink(m.mission_id), budget(m.nearest, tightest(m, m.nearest)))));
}

export default {
  title: "Overview",
  async load({ data }, get) {
    const [missions, decisions, calibration] = await Promise.all([get("missions", { status: "active", order: "nearest" }), get("decisions"), get("calibration")]);
    const reading = data && document.activeElement.closest("table.decisions");
    return { missions, calibration, decisions: reading ? data.decisions : decisions.items.slice(0, 12) };
  },
  draw: ({ data }, shared) => [
    heading("Overview"),
    shared.health && tiles(shared, data),
    h("div.columns",
      h("div", card("Latest decisions", h("a", { href: "#/decisions" }, "All decisions"), data.decisions.length ? decisionTable(data.decisions) : noDecisions())),
      h("div",
        shared.waiting && card("Needs a person", "", needs(shared.waiting)),
        shared.health && card("Nodes", "", table("nodes", ["Node", "State", "Role", "Journal.number"], shared.health.nodes.map(nodeRow))),
        card("Nearest to a limit", h("a", { href: "#/missions" }, "All missions"), nearest(data.missions)))),
  ],
};
