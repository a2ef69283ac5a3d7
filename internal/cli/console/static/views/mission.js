import { queryOf } from "../api.js";
import { h } from "../dom.js";
import { amount, budgetName, count, dateTime, duration, plural, sentence, shortDigest, unlimited, words } from "../format.js";
import { badge, budget, card, chips, code, empty, facts, heading, limitUsage, overdraft, overdrawnBadge, pageLink, statusBadge, when } from "../parts.js";
import { spend } from "./spend.js";

const budgetOrder = ["actions", "cost_micros", "tokens", "runtime_ms", "network_calls", "bytes_written", "bytes_egress",
  "irreversible_actions", "failures", "concurrency", "delegations", "delegation_depth"].map((name) => `max_${name}`);

function describeLimit({ dimension, amount: n, window, offset_ms: offset }) {
  const from = offset && `, from ${dateTime(offset).slice(11, 16)} UTC${offset < 0 ? " the day before" : offset >= 864e5 ? " the day after" : ""}`;
  return `${amount(dimension, n)}/${window}${from || ""}`;
}

const timeout = (c) => (c.approval_timeout ? duration(c.approval_timeout) : "1h to answer and 15m to use");

// change describes one entry of a version's widened or narrowed list, which is exactly what an approval signs.
export function change(entry, previous, next) {
  const [name, verb, ...member] = entry.split(":");
  const fromTo = (value) => previous && next && [": ", value(previous), " → ", h("strong", value(next))];
  if (name.startsWith("budget.")) {
    const dimension = name.slice("budget.".length);
    return [`${sentence(budgetName(dimension))} budget ${verb}`, fromTo((m) => amount(dimension, m.budget[dimension]))];
  }
  if (name === "limits") {
    const [dimension, window] = member[0].split("/");
    const rate = (m) => m.limits?.filter((l) => l.dimension === dimension && l.window === window).map(describeLimit)[0];
    const holder = verb === "removed" ? previous : next;
    return [`Limit on ${budgetName(dimension)} per ${window} ${verb}`, /^(raised|lowered)$/.test(verb) ? fromTo(rate) : holder && [": ", rate(holder)]];
  }
  if (name === "approval_timeout") return [`Approval timeout ${verb}`, fromTo(timeout)];
  if (name === "expires_at") return [`Expires ${verb}`, fromTo((m) => dateTime(m.expires_at))];
  if (verb === "changed") return [`${sentence(name)} changed`, fromTo((m) => [m[name]].flat().join(", ") || "none")];
  return [`${sentence(name)}, ${verb}: `, code(member.join(":"))];
}

export const changes = ({ widened, narrowed }, previous, next) => h("ul.changes",
  (widened ?? []).map((entry) => h("li", h("span.sign.warn", "▲ Widened"), h("span", change(entry, previous, next)))),
  (narrowed ?? []).map((entry) => h("li", h("span.sign.good", "▼ Narrowed"), h("span", change(entry, previous, next)))));

function version({ seq, at, digest, index, installed, previous }) {
  let body = h("p.quiet", "This identity may not read what changed.");
  if (seq === 1) body = h("p.quiet", "Created, with its principal's approval.");
  else if (installed) body = changes(installed, previous, installed.contract);
  return h("li", { "data-key": seq }, h("p", h("strong", `Version ${seq}`), h("span.quiet", ` · ${dateTime(at)} · record ${index} · ${shortDigest(digest)}`)), body);
}

function versions(m, { path, params }) {
  const oldest = m.versions.at(-1)?.seq, older = oldest > 1 && `#/${path}${queryOf({ before: oldest })}`;
  return card("Versions", plural(m.seq, "version"), h("ol.timeline", m.versions.map(version)),
    (older || params.before) && h("nav.pager", { "aria-label": "Versions" }, pageLink("Newest", params.before && `#/${path}`), pageLink("Older", older)));
}

function delegation(d, below) {
  const limited = budgetOrder.slice(0, 9).filter((name) => d.budget[name] && d.budget[name].limit !== unlimited).slice(0, 2);
  return h("li", { "data-key": d.name },
    h("p", h("strong", d.name), " ", d.ended ? badge("plain", `Ended: ${words(d.ended)}`) : h("span.quiet", "expires ", when(d.expires_at))),
    overdraft(d), chips([...d.classes, ...d.scope]), h("div.budgets", limited.map((name) => budget(name, d.budget[name]))), below(d.agent, d.name));
}

function tree({ items, more }) {
  if (!items.length) return empty("No delegations.", "An agent passes on part of its authority with ", code("cainctl delegation create"), ".");
  const names = new Set(items.map((d) => d.name));
  // In a truncated list, a delegation's parent may be missing.
  const children = Map.groupBy(items, (d) => `${d.agent}/${names.has(d.parent) ? d.parent : ""}`);
  const below = (agent, parent) => children.has(`${agent}/${parent}`) && h("ul", children.get(`${agent}/${parent}`).map((d) => delegation(d, below)));
  return h("ul.tree", [...new Set(items.map((d) => d.agent))].map((agent) =>
    h("li", { "data-key": agent }, h("p", h("strong", agent), h("span.quiet", " root agent")), below(agent, ""))),
  more && h("li.quiet", `Only the first ${count(items.length)}; `, code("cainctl delegation list"), " has all."));
}

const contract = ({ mission: c, authority, digest }) => facts(
  ["Principal", c.principal], ["Authority", authority], ["Agents", chips(c.participating_agents)], ["Classes", chips(c.allowed_action_classes)],
  ["Scope", chips(c.resource_scope)], ["With approval", chips(c.approval_scope)], ["Data", chips(c.data_classifications)],
  ["Prohibited", chips(c.prohibited_outcomes.map((p) => `${p.id} (${p.severity})`))],
  ["Approvals", chips(c.required_approvals.map((a) => `${a.any_of ? `any ${a.count ?? 1} of ${a.any_of.join(", ")}` : a.approver} approves ${a.when}`))],
  ["Exempt", chips(c.exemptions)],
  ["Success criteria", chips(c.success_criteria)], ["Evidence", chips(c.required_evidence)], ["Assumptions", chips(c.environmental_assumptions)],
  ["Depends on", chips(c.dependencies)], ["Cancelled by", chips(c.cancellation_conditions)], ["Policy versions", chips(c.policy_versions)],
  ["Limits", chips(c.limits?.map((l) => `${budgetName(l.dimension)} ${describeLimit(l)}`))], ["Approval timeout", timeout(c)],
  ["On failure", words(c.failure_policy)], ["Expires", dateTime(c.expires_at)], ["Digest", code(shortDigest(digest))]);

const limit = (l) => h("div", { "data-key": `${l.dimension}/${l.window_ms}` }, budget(l.dimension, limitUsage(l)),
  h("p.quiet", l.overdrawn && h("strong.bad", "Overdrawn, so nothing is admitted. "), "Resets ", when(l.resets_at)));

export default {
  title: "Mission",
  load: ({ id, params }, get) => get(`missions/${encodeURIComponent(id)}`, params),
  draw(visit) {
    const m = visit.data, waiting = m.pending_requests + m.unknown_actions;
    return [
      heading(m.mission_id, statusBadge(m.status), overdrawnBadge(m), m.cause && m.cause !== m.status && h("span.quiet", words(m.cause)),
        h("span.actions", waiting > 0 && h("a.button", { href: "#/waiting" }, `${waiting} waiting`),
          h("a.button", { "data-key": "decisions", href: `#/decisions${queryOf({ mission: m.mission_id })}` }, "Its decisions"))),
      h("p.lede", m.objective), overdraft(m),
      m.limits && card("Limits", "used in the current window", h("div.budgets.padded", m.limits.map(limit))),
      card("Budgets", "used, and held for admitted actions", h("div.budgets.padded", budgetOrder.map((name) => budget(name, m.budget[name])))),
      m.spend && spend(m.spend),
      h("div.columns", h("div", versions(m, visit), card("Delegations", "", tree(m.delegations))), h("div", card("Contract", `version ${m.seq}`, contract(m)))),
    ];
  },
};
