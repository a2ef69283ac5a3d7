import { queryOf } from "../api.js";
import { h } from "../dom.js";
import { count, length, localDay, localTime, plural, sentence } from "../format.js";
import { badge, card, choice, code, commands, empty, field, heading, missionLink, pageLink, tile } from "../parts.js";
import { atLeast, cost, cutNotice, title } from "./sessions.js";

const verdictTones = { allowed: "good", asked: "warn", denied: "bad" };
const outcomeTones = { failed: "bad", unknown: "warn" };
const lineTones = { "+": "good", "-": "bad", "@": "plain", "\\": "plain" };
// A call with more files than this shows only their names at first.
const openFiles = 8;

// numbered gives each line of a unified diff its number: in the old file if it was removed, and else in the new.
function numbered(diff) {
  let before, after;
  return diff.map((line) => {
    const hunk = line.match(/^@@ -(\d+),\d+ \+(\d+)/), sign = line[0];
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const number = { "-": before, "+": after, " ": after }[sign];
    before += sign === "-" || sign === " ";
    after += sign === "+" || sign === " ";
    return h(lineTones[sign] ? `div.${lineTones[sign]}` : "div", h("span.line", number), h("code", line.replaceAll("\t", "    ")));
  });
}

function file(f, open) {
  const summary = [code(f.path), h("span.quiet", f.change, f.note && ` · ${f.note}`),
    h("span.lines", f.added && h("span.good", `+${count(f.added)}`), f.removed && h("span.bad", `−${count(f.removed)}`))];
  if (!f.diff) return h("div.file", { "data-key": f.path }, h("div.name", summary));
  return h("details.file", { "data-key": f.path, open: open && f.change !== "deleted" && "open" }, h("summary.name", summary),
    h("div.diff", { tabindex: "0", role: "group", "aria-label": "Diff" }, numbered(f.diff)));
}

const reason = (c) => c.verdict !== "allowed" && h("p.reason", sentence(c.code), c.rule && [": ", code(c.rule)],
  c.answer && [" · ", h("strong", sentence(c.answer)), c.answered_by && ` by ${c.answered_by}`]);

function undo(c) {
  if (c.undone) return h("p.undo", badge("plain", "Undone"));
  if (c.undo) return h("p.undo", code(c.undo), h("button", { type: "button", "data-copy": c.undo, "aria-label": `Copy the command: ${c.undo}` }, "Copy"));
  return c.no_restore_point && h("p.reason", `No diff or undo: ${c.no_restore_point}.`);
}

const call = (c) => h("li", { "data-key": c.index },
  h("span.quiet", localTime(c.at, "medium")), h("span", badge(verdictTones[c.verdict], sentence(c.verdict))),
  h("div.what",
    h("a", { href: `#/decisions/${c.index}` }, h("span.quiet", c.tool, " "), code(c.what.join(", "))), reason(c)),
  h(`span.outcome.${outcomeTones[c.outcome] ?? "quiet"}`, sentence(c.outcome), c.cost_micros && ` · ${cost(c.cost_micros)}`),
  (c.files.length > 0 || c.undo) && h("div.files", c.files.map((f) => file(f, c.files.length <= openFiles)),
    c.files_cut && h("p.reason", "The list of files was cut short."),
    c.unfinished && h("p.reason", "Its end has not been reported, so this may not be exactly what it changed."), undo(c)));

function calls({ data, params, id }) {
  if (!data.matches) return h("section.card", empty("No call matches.", "The search looks in commands, files, rules and outcomes."));
  const to = (n) => n >= 1 && n <= data.pages && `#/sessions/${id}${queryOf({ ...params, page: n })}`;
  const pager = data.pages > 1 && h("nav.pager", { "aria-label": "Pages" }, h("span.quiet", `${plural(data.matches, "call")} · page ${data.page} of ${count(data.pages)}`),
    pageLink("Earlier", to(data.page - 1)), pageLink("Later", to(data.page + 1)));
  const days = [...Map.groupBy(data.calls, (c) => localDay(c.at))];
  return days.map(([day, list], i) => card(day, plural(list.length, "call"), h("ol.calls", list.map(call)), i === days.length - 1 && pager));
}

const filters = ({ params }) => h("search.filters", field("Search", "q", params, "Command, file, rule or outcome"),
  choice("Show", "only", params, [["", "All calls"], ["stops", "Stops"], ["changes", "Changes to files"]]),
  ["mission", "since"].map((name) => h("input", { type: "hidden", name, value: params[name] })));

export default {
  title: "Session",
  // Diffs take long to make, so they are read again only when the calls have changed.
  async load(visit, get) {
    const params = { ...visit.params, id: decodeURIComponent(visit.id) };
    const latest = await get("session", params), state = JSON.stringify([latest.calls, latest.cut]);
    if (visit.succeeded && state === visit.data.state) return { ...visit.data, ...latest, calls: visit.data.calls };
    return { ...(await get("session", { ...params, diffs: "1" })), state };
  },
  draw(visit) {
    const { session: s, undo, diffs_cut } = visit.data;
    return [
      heading(title(s), code(s.id)),
      h("p.lede", s.host ?? s.actor, s.folder && [" in ", code(s.folder)], ", under ", s.missions.map((id, i) => [i > 0 && " and ", missionLink(id)]),
        h("span.quiet", ` · ${localDay(s.began_at)}, ${localTime(s.began_at)}`)),
      cutNotice(visit.data),
      h("dl.tiles", tile("Calls", atLeast(s.calls, s.partial), `in ${length(s.ended_at - s.began_at)}`),
        tile("Stops", count(s.asked + s.denied), `${count(s.asked)} asked, ${count(s.denied)} denied`),
        tile("Files changed", atLeast(s.files_changed, s.files_cut), s.files_cut ? "there were too many to list" : "each counted once"),
        tile("Cost", cost(s.cost_micros) || "–", s.cost_micros ? "as reported to the cluster" : "not measured")),
      undo && h("section.card", { "data-key": "undo" }, commands([{ label: "Undo the whole session. It shows what it would revert, and asks first.", line: undo }])),
      filters(visit),
      diffs_cut && h("p.notice", { "data-key": "diffs" }, "The diffs were cut short. Search for a file to see its diffs."),
      calls(visit),
    ];
  },
};
