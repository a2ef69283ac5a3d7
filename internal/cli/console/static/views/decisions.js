import { queryOf } from "../api.js";
import { h } from "../dom.js";
import { clock, sentence } from "../format.js";
import { badge, choice, code, empty, field, heading, missionLink, pageLink, table, verdictBadge } from "../parts.js";

const maxRows = 50;

export const noDecisions = () => empty("No decisions yet.", "One appears as soon as an agent asks, as with ", code("cainctl exec"), ".");

export const decisionTable = (rows) => table("decisions", ["Time.tight", "Verdict.tight", "Action.lead", "Mission.name", "By.name.minor"], rows.map((d) => [d.index,
  h("span.quiet", clock(d.at)), verdictBadge(d),
  [h("a.clip", { href: `#/decisions/${d.index}` }, h("span.quiet", d.class, " "), code(d.what)), d.verdict !== "ALLOW" && h("div.reason", sentence(d.code))],
  missionLink(d.mission), d.actor]));

// Rows would slide away from under someone who has scrolled or tabbed into them.
const reading = () => scrollY > 120 || document.activeElement.closest("table.decisions") !== null;

function state({ paused, params }, { problem }) {
  if (params.before) return badge("plain", `Before record ${params.before}`);
  if (problem) return badge("bad", "Stale");
  return paused ? badge("warn", "Paused") : reading() ? badge("plain", "Paused while you read") : badge("good", "Live");
}

const filters = ({ params }) => h("search.filters",
  field("Mission", "mission", params, "Its whole name"), field("Agent", "agent", params, "With its delegates"),
  choice("Verdict", "verdict", params, [["", "Any"], ["allow", "Allow"], ["deny", "Deny"]]));

function results({ data, params }) {
  const { before, ...filter } = params;
  const none = data.cut || Object.values(params).some(Boolean) ? empty("No matching decision was found.", "Names must match in full.") : noDecisions();
  const older = (data.more || data.cut) && data.items.length > 0 && `#/decisions${queryOf({ ...filter, before: data.items.at(-1).index })}`;
  return [
    data.items.length ? decisionTable(data.items) : none,
    data.cut && h("p.notice", "The search ran out of time, so matches may be missing. ", code("cainctl journal list"), " searches to the end."),
    (older || before) && h("nav.pager", { "aria-label": "Pages" }, pageLink("Newest", before && `#/decisions${queryOf(filter)}`), pageLink("Older", older)),
  ];
}

export default {
  title: "Decisions",
  filters,
  async load(visit, get) {
    const { data, params, succeeded } = visit, held = () => visit.paused || reading();
    if (!succeeded) return get("decisions", params);
    if (held()) return data;
    const latest = await get("decisions", { ...params, head: data.head, head_at: data.head_at });
    if (held()) return data;
    const items = [...latest.items, ...data.items];
    return { ...latest, items: items.slice(0, maxRows), more: data.more || latest.more || items.length > maxRows, cut: data.cut || latest.cut };
  },
  draw: (visit, shared) => [
    heading("Decisions", state(visit, shared), !visit.params.before && h("span.actions", h("button", { id: "pause", type: "button" }, visit.paused ? "Resume" : "Pause"))),
    filters(visit), h("section.card", results(visit)),
  ],
};
