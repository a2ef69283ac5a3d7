import { h } from "../dom.js";
import { amount, budgetName } from "../format.js";
import { actionLink, card, chips, code, commands, empty, exposure, facts, heading, input, missionLink, when } from "../parts.js";
import { changes } from "./mission.js";

const request = (r, stakes) => [r.request_id, facts(
  ["Input", input(r)], ["Action", [r.action.class, " on ", code(r.action.resource)]], ["Effects", chips(r.effects)],
  ...exposure(r.hazards, stakes, r.risk),
  ["Cost", Object.entries(r.action.cost ?? {}).map(([name, n]) => `${budgetName(name)} ${amount(name, n)}`).join(", ")], ["Data", chips(r.action.data)],
  ["Asked by", [r.actor, " in ", missionLink(r.mission_id), ", ", when(r.opened_at)]], ["Executor", r.executor],
  ["Context", chips(Object.entries(r.context ?? {}).map(([key, value]) => `${key}=${value}`))],
  ["Approvers", r.approvers.map((name) => (r.approved_by?.includes(name) ? `${name} (approved)` : name)).join(", ")],
  ["Needs", r.groups?.map((g) => (g.any_of.length > 1 ? `any ${g.count} of ${g.any_of.join(", ")}` : g.any_of[0])).join(" and ")],
  ["Repeat", r.repeat ? "this credential has already used an approval of the same action" : ""], ["Expires", when(r.expires_at)])];

const action = (a) => [a.authorization_id, facts(
  ["Input", input(a)], ["Action", [actionLink(a.authorization_id), `, ${a.class} on `, code(a.resource)]],
  ["Asked by", [a.actor, " in ", missionLink(a.mission_id)]], ["Lease expired", when(a.deadline)])];

const proposal = (p) => [p.mission_id, facts(
  ["Mission", [p.seq > 1 ? missionLink(p.mission_id) : p.mission_id, `, version ${p.seq}`]], ["Changes", changes(p)],
  ["Proposed by", [p.proposed_by, ", ", when(p.proposed_at)]], ["Principal", p.principal], ["Expires", when(p.expires_at)])];

const note = (n) => [n.resource, facts(
  ["Text", input(n)], ["Note", code(n.resource)], ["Written by", [n.actor, " in ", missionLink(n.mission_id), ", as ", actionLink(n.authorization_id)]])];

export const kinds = [
  { key: "requests", title: "Approvals", about: "an agent is waiting for authorization to act", all: "cainctl approvals", describe: request },
  { key: "unknown", title: "Unknown actions", about: "no outcome came: find out what happened", all: "cainctl reconcile", describe: action },
  { key: "proposals", title: "Proposed versions", about: "only the principal can widen a mission", all: "cainctl mission approve", describe: proposal },
  { key: "notes", title: "Quarantined notes", about: "no agent can read them until released", all: "cainctl memory list", describe: note },
];

export const size = ({ items, more }) => `${items.length}${more ? "+" : ""}`;

export const waitingCount = (waiting) =>
  size({ items: kinds.flatMap(({ key }) => waiting[key].items), more: kinds.some(({ key }) => waiting[key].more) });

function section({ title, about, all, describe }, { items, more }) {
  return items.length > 0 && card(title, about, h("ul.tasks", items.map((task) => {
    const [key, description] = describe(task.item, task.stakes);
    return h("li", { "data-key": key }, description, commands(task.commands));
  })), more && h("p.notice", `Only the first ${items.length}; `, code(all), " lists all."));
}

export default {
  title: "Waiting",
  load: (_, get) => get("waiting"),
  draw: ({ data }) => [
    heading("Waiting for a person"),
    h("p.lede", "The console cannot sign. To settle one of these, run its command where your key is."),
    waitingCount(data) === "0"
      ? h("section.card", empty("Nothing is waiting.", "Approvals, unknown actions, proposed versions and quarantined notes will appear here."))
      : kinds.map((kind) => section(kind, data[kind.key])),
  ],
};
