import { h } from "../dom.js";
import { amount, budgetName, dateTime, percent, plural, sentence, shortDigest, words } from "../format.js";
import { actionLink, badge, card, chips, code, commands, empty, exposure, facts, heading, input, missionLink, table, verdictBadge } from "../parts.js";
import { blastRadius, consequences, uncertainty } from "./forecast.js";

const eventDescriptions = {
  ADMISSION_VOID: "Voided before dispatch, and its hold released",
  ADMISSION_EXPIRED: "Not dispatched in time, and its hold released",
  LEASE_LAPSED: "Its lease expired with no report, so whether it ran is unknown",
  WRITTEN_OFF: "Written off with no report, and still charged",
  QUARANTINED: "The note was quarantined",
  REQUEST_CLOSED: "The request for approval was closed",
};

function gate(g) {
  if (g.finding === "OK") return "passed";
  return [g.finding, g.dimension && `: ${words(g.dimension)} at ${percent(g.value_bp ?? 0)}, against a limit of ${percent(g.limit_bp ?? 0)}`,
    g.code !== g.finding && " (only observed: the policy did not enforce it)"];
}

function request({ record: r, args = { action: {}, mission_id: r.mission_id } }, { stakes, risk }) {
  const a = r.assessment ?? {}, d = r.details ?? {};
  return card("Request", "", facts(
    ["Input", input(a)], ["Action", r.command_digest ? [`a command of ${r.command_digest.bytes} bytes, journaled by digest `, code(r.command_digest.digest)] : [args.action.class, " on ", code(args.action.resource)]],
    ["Asked by", r.actor],
    ["Mission", [missionLink(args.mission_id), r.contract_seq && `, version ${r.contract_seq}`, r.step && `, step ${r.step}`]],
    ["Rule", d.field && [d.field, " ", code(d.rule), d.holder && `, set by ${d.holder}`]],
    ["Effects", a.effects && [chips(a.effects), a.irreversible && badge("warn", "Irreversible"), a.opaque && badge("warn", "Opaque"), a.reason]],
    ...exposure(a.hazards, stakes, risk),
    ["Exempt", r.exempted && [r.exempted.whole ? "all of it, by " : "in part, by ", chips(r.exempted.by)]],
    ["Programs", chips(a.programs)],
    ["Targets", chips(a.targets?.map((t) => `${t.access} ${t.pattern}${t.unresolved ? " (known only at run time)" : ""}`))],
    ["Note's score", a.score_bp !== undefined && [percent(a.score_bp), a.quarantine && " (quarantine)"]],
    ["Data", chips(args.action.data)], ["Executor", args.executor],
    ["Context", chips(Object.entries(args.context ?? {}).map(([key, value]) => `${key}=${value}`))],
    ["Gate", r.gate && [gate(r.gate), r.forecast && h("span.quiet", ` · policy ${r.forecast.state_version.forecast_policy_version}`)]]));
}

function budgets(r) {
  const rows = Object.entries(r.budget_before ?? {}).map(([name, { used, held, limit }]) => [name, sentence(budgetName(name)),
    ...[used, held, limit, (name === "autonomy" ? r.gate?.spend_bp : r.charge?.[name]) ?? 0].map((n) => amount(name, n))]);
  const last = r.verdict === "ALLOW" ? "Charged" : "Asked, not charged";
  return rows.length > 0 && card("Budgets before", "", table("charges", ["Budget.lead", "Used.number", "Held.number", "Limit.number", `${last}.number`], rows));
}

function outcome({ record: r, args }) {
  const { prediction_error: score, violations, mission_status } = r.result, seen = args.observation;
  return facts(
    ["Observed", seen && [[...(seen.effects ?? []), plural(seen.changed?.length ?? 0, "changed resource")].join(", "), seen.truncated && ", incomplete", chips(seen.changed?.slice(0, 8))]],
    ["Prediction", `${words(score.class)}, divergence ${words(score.divergence)}`], ["Confinement", args.confinement?.mechanism], ["Violations", chips(violations)],
    ["Final charge", Object.entries(r.charge ?? {}).map(([name, n]) => `${budgetName(name)} ${amount(name, n)}`).join(", ")],
    ["Mission", mission_status !== "ACTIVE" && words(mission_status)]);
}

function describeStep({ record: r, op, args }) {
  const by = [` by ${r.actor}`, args?.reason && [": ", h("q", args.reason)]];
  switch (r.kind) {
    case "REFUSAL": return [h("strong", "Refused"), ` ${op} by ${r.actor}, ${r.code}`];
    case "DECISION": return r.verdict === "ALLOW" ? [h("strong", "Allowed"), " as ", actionLink(r.authorization_id)] : [h("strong", "Denied"), `: ${words(r.code)}`];
    case "APPROVAL": return [h("strong", op === "action.approve" ? "Approved" : "Rejected"), by];
    case "TX_INTENT": return [h("strong", "Dispatched"), by];
    case "LEASE": return [h("strong", "Extended"), by];
    case "CHARGE": return [h("strong", "Charged"), ` ${amount("max_bytes_egress", r.charge.max_bytes_egress ?? 0)} sent in all,`, by];
    case "OUTCOME": return [h("strong", sentence(args.status)), op === "reconcile" ? ", reconciled" : ", reported", by];
  }
}

// A record may be another action's, and concern this one only through its events.
function own(d, r) {
  return (d.authorization_id && r.authorization_id === d.authorization_id) || (d.request_id && r.request_id === d.request_id);
}

function stateOf(d, related) {
  if (d.verdict !== "ALLOW") return ["plain", "Nothing was charged, and it was not authorized to run"];
  let state = ["plain", "Not dispatched so far"];
  for (const { record: r, args } of related) {
    if (own(d, r) && r.kind === "TX_INTENT") state = ["plain", "No outcome so far: it may be running"];
    if (own(d, r) && r.kind === "OUTCOME") state = [{ SUCCEEDED: "good", FAILED: "bad" }[args.status] ?? "plain", sentence(args.status)];
    for (const { type } of r.events ?? []) {
      if (type === "LEASE_LAPSED") state = ["warn", "Unknown, and still charged"];
      else if (/^ADMISSION_|^WRITTEN_OFF$/.test(type)) state = ["plain", sentence(type)];
    }
  }
  return state;
}

function timeline({ decision, related }) {
  const d = decision.record;
  const entry = (step) => h("li", { "data-key": step.index },
    own(d, step.record) || step === decision ? [h("p", describeStep(step)), step.record.kind === "OUTCOME" && outcome(step)] : "",
    (step.record.events ?? []).map((e) => eventDescriptions[e.type] && h("p", eventDescriptions[e.type], e.cause && ` (${words(e.cause)})`)),
    h("p.quiet", `${dateTime(step.record.at)} · record ${step.index}`));
  return card("Outcome", badge(...stateOf(d, related)), h("ol.timeline", [decision, ...related].sort((x, y) => x.index - y.index).map(entry)));
}

const certificate = ({ certified: c, commands: lines }) => card("Certificate", badge("good", "Verified by cainctl"),
  facts(["Signed by", h("span.signers", c.nodes.map((n) => (n.signed ? badge("good", n.id) : badge("plain", `${n.id} not in this receipt`))))],
    ["Proves", `A majority of roster ${c.roster} holds this record, in a journal of ${plural(c.checkpoint_size, "record")}.`],
    ["Record digest", code(shortDigest(c.digest))]),
  commands(lines));

export default {
  title: "Decision",
  load: ({ id }, get) => get(`decisions/${encodeURIComponent(id.replace(/^a/, ""))}`),
  draw({ data: explanation }) {
    const { index, record: r } = explanation.decision, f = r.forecast;
    return [
      heading(`Decision ${index}`, verdictBadge(r), code(r.authorization_id ?? r.code), h("span.quiet", dateTime(r.at))),
      h("p.lede", explanation.message ?? "The contract allows it, its budgets had room, and the gate let it through."),
      h("div.columns",
        h("div", request(explanation.decision, explanation),
          f ? consequences(f, explanation.dimensions) : card("Forecast", "", empty("No forecast.", "The action was refused before one was made.")), budgets(r)),
        h("div", timeline(explanation), certificate(explanation), f && [blastRadius(f), uncertainty(f, explanation.uncertainties)])),
    ];
  },
};
