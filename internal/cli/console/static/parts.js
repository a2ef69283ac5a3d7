// The pieces that several views share.
import { h, svg } from "./dom.js";
import { amount, budgetName, dateTime, relative, sentence, unlimited } from "./format.js";

const marks = { good: "✓", bad: "✕", warn: "!", plain: "–" };

// A badge has a mark and a word, so that its colour is never the only sign.
export const badge = (tone, text) => h(`span.badge.${tone}`, h("span.mark", { "aria-hidden": "true" }, marks[tone]), text);

const statusTones = { ACTIVE: "good", SUSPENDED: "warn", REVOKED: "bad" };
export const statusBadge = (status) => badge(statusTones[status] ?? "plain", sentence(status));

const isOverdrawn = ({ overdrawn, status, ended }) => overdrawn?.length > 0 && !ended && !/^(CANCELLED|COMPLETED)$/.test(status);
export const overdrawnBadge = (holder) => (isOverdrawn(holder) || holder.limits?.some((l) => l.overdrawn)) && badge("bad", "Overdrawn");
export const overdraft = (holder) =>
  isOverdrawn(holder) && h("p.notice", `Reported costs have overdrawn its budget of ${holder.overdrawn.map(budgetName).join(" and ")}, so it admits nothing.`);

export function verdictBadge({ verdict, code }) {
  if (verdict === "ALLOW") return badge("good", "Allow");
  return badge(code === "APPROVAL_REQUIRED" ? "warn" : "bad", "Deny");
}

export const missionLink = (id) => h("a", { href: `#/missions/${encodeURIComponent(id)}` }, id);
export const actionLink = (id) => h("a", { href: `#/decisions/${encodeURIComponent(id.slice(1))}` }, id);
export const code = (text) => text && h("code", text);
export const chips = (items) => items?.length > 0 && h("ul.chips", items.map((item) => h("li", code(item))));
export const when = (ms) => h("span", { title: dateTime(ms) }, relative(ms));

export const heading = (title, ...rest) => h("div.heading", { "data-key": "heading" }, h("h1", title), rest);

export const card = (title, aside, ...body) =>
  h("section.card", { "data-key": title }, h("header", h("h2", title), aside && h("span.aside", aside)), body);

export const empty = (title, ...advice) => h("div.empty", h("p", h("strong", title)), h("p", advice));

export const tile = (label, value, note) => h("div.tile", h("dt", label), h("dd.figure", value), h("dd.quiet", note));

// facts lists [label, value] pairs, without those that have no value.
export const facts = (...pairs) =>
  h("dl.facts", pairs.filter(([, value]) => value).map(([label, value]) => h("div", { "data-key": label }, h("dt", label), h("dd", value))));

// table takes columns as "Title" or "Title.class", and rows as [key, ...cells].
export function table(name, columns, rows) {
  const heads = columns.map((column) => column.split("."));
  const cell = (tag, i) => [tag, ...heads[i].slice(1)].join(".");
  return h(`table.${name}`,
    h("thead", h("tr", heads.map(([title], i) => h(cell("th", i), { scope: "col" }, title)))),
    h("tbody", rows.map(([key, ...cells]) =>
      h("tr", { "data-key": key }, cells.map((content, i) => h(cell("td", i), { "data-label": heads[i][0] }, content))))));
}

// bar draws a fraction, and a paler one after it. Text beside it must give the figures.
export function bar(tone, share, further = 0) {
  const width = (part) => `${part > 0 ? Math.min(100, Math.max(1, part * 100)) : 0}%`;
  return svg(`svg.bar.${tone}`, { "aria-hidden": "true" },
    svg("rect.further", { width: width(share + further), height: "100%" }), svg("rect", { width: width(share), height: "100%" }));
}

const windows = { 36e5: "hour", 864e5: "day", 6048e5: "week", 0: "month" };

// limitUsage gives a mission's limit the form that budget takes.
export const limitUsage = (l) => ({ used: l.used, held: l.held, limit: l.amount, per: windows[l.window_ms] });

// tightest returns the budget or the limit of a dimension that is closest to running out.
export function tightest(m, name) {
  const share = ({ used, held, limit }) => (limit === unlimited ? -1 : (used + held) / Math.max(limit, 1));
  return (m.limits ?? []).filter((l) => l.dimension === name).map(limitUsage).reduce((a, b) => (share(b) > share(a) ? b : a), m.budget[name]);
}

export function budget(name, { used, held, limit, per }, labelled = true) {
  const whole = limit === unlimited ? Infinity : Math.max(limit, 1), share = (used + held) / whole;
  const tone = share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent";
  return h("div.budget", { "data-key": name },
    h("div", labelled && h("span.quiet", sentence(budgetName(name))),
      h("span", share >= 1 && h("strong.bad", "Full "), amount(name, used), held > 0 && ` + ${amount(name, held)} held`,
        h("span.quiet", ` / ${amount(name, limit)}${per ? ` per ${per}` : ""}`))),
    bar(whole === Infinity || limit === 0 ? "none" : tone, used / whole, held / whole));
}

export const commands = (list) => h("div.commands", list.map(({ label, line }) =>
  h("div.command", h("span.quiet", label), h("code", line), h("button", { type: "button", "data-copy": line, "aria-label": `Copy the command: ${label}` }, "Copy"))));

// field and choice are filters: main.js keeps their values in the address.
export const field = (label, name, params, placeholder) =>
  h("label", label, h("input", { type: "search", name, value: params[name], placeholder, autocomplete: "off", spellcheck: "false" }));

export const choice = (label, name, params, options) =>
  h("label", label, h("select", { name }, options.map(([value, text]) =>
    h("option", { value: value || " ", selected: value === (params[name] ?? "").toLowerCase() }, text))));

// pageLink keeps its size when it has no target.
export const pageLink = (text, href) => h("a.button", { href, "aria-disabled": !href && "true", tabindex: !href && "-1" }, text);

export const input = ({ summary, summary_cut, summary_masked }) => summary && [
  h("code.input", summary),
  summary_cut && h("div", badge("warn", "Shown only in part")),
  summary_masked && h("div", badge("plain", "Credentials masked")),
];

const riskTones = { medium: "warn", high: "bad", critical: "bad" };

// exposure gives the rows of facts that say what an action puts at risk.
export const exposure = (hazards, stakes, risk) => [
  ["Hazards", chips(hazards?.map(({ name, extent }) => `${name} (${extent})`))], ["Stakes", stakes], ["Risk", risk && badge(riskTones[risk] ?? "plain", risk)],
];
