// What each screen shows. Buttons name their action, which main.js runs.

import { h } from "./dom.js";
import { amount, count, length, plural } from "./format.js";

export const pageSize = 50;

const button = (selector, action, label, value) => h(`button${selector}`, { type: "button", "data-action": action, value }, label);

export const title = (request) => (request.cost_micros ? amount("cost_micros", request.cost_micros) : request.class);

function timeLeft(request, now) {
  const ms = request.expires_at - now;
  if (ms <= 0) return "expired";
  if (ms < 6e4) return "under 1m left";
  return `${ms < 2 * 864e5 ? length(ms) : plural(Math.floor(ms / 864e5), "day")} left`;
}

export const header = (tenant, name) => [h("strong", "CAIN approvals"), h("span.quiet.clip", name ? `${name} · ${tenant}` : tenant), name && button("", "signOut", "Sign out")];

export const message = (title, ...lines) => h("section.card", h("h1", title), lines.map((line) => h("p", line)));

export const failure = (text) => message("Something went wrong", text, button("", "reload", "Try again"));

export const signIn = () =>
  h("section.card", h("h1", "Sign in"), h("p", "See the actions that wait for your approval."), button(".primary", "signIn", "Sign in with a passkey"),
    h("p.quiet", "No passkey yet? Ask your operator for an enrolment link."));

export const enrol = ({ name, tenant }) =>
  h("section.card", h("h1", `Welcome, ${name}`),
    h("p", `Create a passkey to approve and reject what agents ask to do in ${tenant}. It can do nothing else.`),
    button(".primary", "enrol", "Create a passkey"),
    h("p.quiet", `This link works once. If you are not ${name}, close this page and tell whoever sent it.`));

export const unconfirmed = ({ name, code, awaits }) =>
  message("One more step", awaits === "person" ? "Confirm the new passkey: sign in here on a device that has your old one, or run this with your key file:" : "Ask your operator to confirm the new passkey, and give them its code. They run:",
    h("code", `cainctl identity passkey confirm ${name} ${code}`), ["Its code is ", h("strong", code), "."]);

export const pendingPasskey = ({ code, origin }) =>
  h("section.card", { "data-key": code }, h("p", h("strong", "A new passkey was made in your name"), ` at ${origin}.`),
    h("p", "Confirm it only if your own new device shows the code ", h("code", code), ". Otherwise tell your operator."), button("", "confirm", "Confirm the new passkey", code));

const row = (request, home, now) =>
  h("li", { "data-key": request.id }, h("a.card", { href: `${home}/${request.id}` },
    h("span.row", h("strong", title(request)), h("span.quiet", timeLeft(request, now))),
    h("code.clip.exact", request.resource), request.summary && h("code.clip", request.summary),
    h("span.quiet.clip", [request.cost_micros && request.class, request.agent, request.mission].filter(Boolean).join(" · "))));

export function list({ items, total }, { home, now, filter, shown }) {
  if (!total) return message("Nothing is waiting for you", "New requests appear here by themselves.");
  const words = filter.toLowerCase().split(/\s+/);
  const found = items.filter((r) => words.every((word) => [title(r), title(r).replaceAll(",", ""), r.class, r.resource, r.summary, r.agent, r.mission].join(" ").toLowerCase().includes(word)));
  return h("section", { "data-key": "list" }, h("h1", `${count(total)} waiting for you`),
    (total > 5 || filter) && h("input", { type: "search", name: "filter", value: filter, "aria-label": "Filter the requests", placeholder: "Filter by amount, resource or agent" }),
    h("p.quiet", filter ? `${count(found.length)} found` : "The first to expire is at the top.", total > items.length && ` Only the first ${count(items.length)} are listed.`),
    h("ul", found.slice(0, shown).map((request) => row(request, home, now))),
    found.length > shown && button("", "more", `Show more (${count(found.length - shown)} left)`));
}

export const back = (home) => h("a.back", { href: home }, "‹ All requests");

export function detail(request, { home, now, reason }) {
  return h("section", { "data-key": request.id }, back(home),
    h("article.card",
      h("div.row", h("h1", title(request)), h("span.quiet", timeLeft(request, now))),
      h("p", h("strong", request.class), " on ", h("code.exact", request.resource)),
      request.state && h(`p.${request.state.tone}`, { role: "status" }, request.state.text),
      request.summary && [h("h2", "Input"), h("pre", request.summary.split(/(\n)/).map((part) => (part === "\n" ? new Text(part) : part)))],
      request.notes.map((note) => h(`p.${note.tone}`, note.text)),
      h("dl", request.fields.map(({ name, value }) => [h("dt", name), h("dd", value)]))),
    request.may_reject && [
      h("label", "Reason to reject (the agent sees it)", h("input", { name: "reason", value: reason, maxlength: 200, autocomplete: "off" })),
      h("div.answers", button(".reject", "reject", "Reject"), request.may_approve && button(".primary", "approve", "Approve")),
    ]);
}
