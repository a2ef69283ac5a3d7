import { queryOf } from "../api.js";
import { h } from "../dom.js";
import { amount, count, length, localDay, localTime, plural } from "../format.js";
import { badge, choice, code, empty, field, heading, missionLink, pageLink, table } from "../parts.js";

export const atLeast = (n, more) => count(n) + (more ? "+" : "");
export const cost = (micros) => micros && amount("cost_micros", micros);
export const shortID = (id) => (id.length > 20 ? [...id].slice(0, 8).join("") : id);
export const title = (s) => s.folder?.split("/").at(-1) || s.missions[0] || s.id;

export const cutNotice = ({ cut, read_from }) => cut && h("p.notice", { "data-key": "cut" },
  "Reading the journal was cut short", read_from && ` at ${localDay(read_from)}, ${localTime(read_from)}`, ", so earlier calls are missing. ",
  code("cainctl sessions --until TIME"), " reaches further back.");

const none = () => h("span.quiet", "–");

function row(s, { mission, since }) {
  const stops = [s.asked > 0 && badge("warn", `${count(s.asked)} asked`), s.denied > 0 && badge("bad", `${count(s.denied)} denied`)];
  return [s.id,
    [h("a.clip", { href: `#/sessions/${encodeURIComponent(s.id)}${queryOf({ mission, since })}` }, h("strong", title(s)), " ", h("span.quiet", shortID(s.id))),
      h("div.quiet.clip", [s.host ?? s.actor, s.folder].filter(Boolean).join(" · "))],
    [h("div", `${localDay(s.began_at)}, ${localTime(s.began_at)}`), h("div.quiet", `for ${length(s.ended_at - s.began_at)}`)],
    s.missions.map((id) => h("div.clip", missionLink(id))),
    s.asked + s.denied > 0 ? h("span.stops", stops) : h("span.quiet", "No stops"),
    atLeast(s.calls, s.partial), atLeast(s.files_changed, s.files_cut), cost(s.cost_micros) || none()];
}

function results({ data, params }) {
  const { limit, ...filter } = params, shown = data.sessions.length;
  if (!shown) {
    return data.cut || Object.values(filter).some(Boolean)
      ? empty("No session matches.", "The search looks in commands, files, rules, outcomes, hosts and folders.")
      : empty("No sessions yet.", "One appears with an agent's first call. ", code("cainctl quickstart"), " connects a coding agent.");
  }
  return [
    table("sessions", ["Session.lead", "Began.tight", "Mission.name.minor", "Stops.tight", "Calls.number", "Files.number", "Cost.number"], data.sessions.map((s) => row(s, params))),
    data.more && h("nav.pager", { "aria-label": "Pages" }, h("span.quiet", `The latest ${plural(shown, "session")}`),
      pageLink("Show more", `#/sessions${queryOf({ ...filter, limit: 2 * shown })}`)),
  ];
}

const filters = ({ params }) => h("search.filters",
  field("Search", "q", params, "Command, file, rule or folder"), field("Mission", "mission", params, "Its whole name"),
  choice("Time", "since", params, [["", "Latest"], ["12h", "Last 12 hours"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"]]));

export default {
  title: "Sessions",
  filters,
  load: ({ params }, get) => get("sessions", params),
  draw: (visit) => [heading("Sessions"), filters(visit), cutNotice(visit.data), h("section.card", results(visit))],
};
