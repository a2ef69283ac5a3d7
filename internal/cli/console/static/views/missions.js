import { queryOf } from "../api.js";
import { h } from "../dom.js";
import { count, plural, sentence } from "../format.js";
import { badge, budget, choice, code, empty, field, heading, missionLink, overdrawnBadge, pageLink, statusBadge, table, tightest, when } from "../parts.js";

const statuses = ["active", "suspended", "revoked", "expired", "completed", "cancelled"];

export const total = (page) => Object.values(page.counts).reduce((sum, n) => sum + n, 0);
export const noMissions = () => empty("No missions yet.", code("cainctl mission init"), " writes one, and ", code("cainctl mission apply"), " installs it.");

function row(m) {
  const waiting = m.pending_requests + m.unknown_actions;
  return [m.mission_id,
    [h("strong", missionLink(m.mission_id)), h("span.quiet", ` v${m.seq} · ${m.principal}`), h("div.quiet.clip", m.objective)],
    [statusBadge(m.status), overdrawnBadge(m) && h("div", overdrawnBadge(m)), waiting > 0 && h("div", badge("warn", `${waiting} waiting`))],
    budget("max_actions", tightest(m, "max_actions"), false), budget("max_cost_micros", tightest(m, "max_cost_micros"), false),
    m.nearest ? budget(m.nearest, tightest(m, m.nearest)) : h("span.quiet", "no limits"), /^(CANCELLED|COMPLETED)$/.test(m.status) ? "–" : when(m.expires_at)];
}

function results(page, params) {
  if (!page.matches) return total(page) ? empty("No mission matches.", "The search looks in names, principals and objectives.") : noMissions();
  const to = (n) => n >= 1 && n <= page.pages && `#/missions${queryOf({ ...params, page: n })}`;
  return [
    table("missions", ["Mission.lead", "Status", "Actions.gauge", "Cost.gauge", "Nearest limit.gauge.wider", "Expires.tight.minor"], page.items.map(row)),
    h("nav.pager", { "aria-label": "Pages" }, h("span.quiet", `${plural(page.matches, "mission")} · page ${page.page} of ${count(page.pages)}`),
      pageLink("Previous", to(page.page - 1)), pageLink("Next", to(page.page + 1))),
  ];
}

const filters = ({ params }) => h("search.filters",
  field("Search", "q", params, "Name, principal or objective"),
  choice("Status", "status", params, [["", "Any"], ...statuses.map((status) => [status, sentence(status)])]),
  choice("Order", "order", params, [["", "By name"], ["nearest", "Nearest to a limit"]]));

export default {
  title: "Missions",
  filters,
  load: ({ params }, get) => get("missions", params),
  draw: (visit) => [heading("Missions", h("span.quiet", `${count(total(visit.data))} in all`)), filters(visit), h("section.card", results(visit.data, visit.params))],
};
