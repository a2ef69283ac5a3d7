// The page's state, and what its buttons do. Its addresses are:
//
//   #/TENANT                   what waits for the person
//   #/TENANT/REQUEST_ID        one request
//   #/TENANT/enrol/NAME/SEED   an invitation

import { call, enrol, openLink, session, sign, signIn } from "./api.js";
import { h, patch } from "./dom.js";
import * as views from "./views.js";

const refreshMS = 10e3;
const element = (id) => document.getElementById(id);

const state = { name: "", filter: "", reason: "", shown: views.pageSize, skew: 0, busy: false };
let site, listing, request, link;
let screen = () => h("p.quiet", "Loading…");
let loads = 0;

const home = () => `#/${site.tenant}`;

function draw() {
  patch(element("top"), views.header(site?.tenant, state.name));
  patch(element("view"), screen({ ...state, home: site && home(), now: Date.now() + state.skew }));
  for (const button of document.querySelectorAll("button")) button.ariaDisabled = state.busy ? "true" : null;
}

function say(id, text) {
  patch(element(id), text && h(id === "done" ? "p.good" : "p.bad", text));
}

async function read(path, args) {
  const result = await call(path, args);
  Object.assign(state, { name: result.name, skew: result.now - Date.now() });
  return result;
}

// route returns the screen for the address. It calls keep before it stores what the buttons act on.
async function route(keep) {
  site ??= await call("site", null);
  const [, tenant, id, , seed] = location.hash.split("/");
  if (location.origin !== site.origin) {
    return () => views.message("Open this page at its own address", "A passkey works only at the address that it was made for, and never at an IP address.",
      h("a", { href: `${site.origin}/${location.hash}` }, site.origin));
  }
  if (tenant && tenant !== site.tenant) return () => views.message("This link is for another tenant", `This page serves ${site.tenant}.`, views.back(home()));
  if (id === "enrol") {
    const opened = await openLink(seed ?? "");
    if (keep()) link = opened;
    return () => views.enrol({ name: opened.name, tenant });
  }
  if (!session.get()) return views.signIn;
  if (id) {
    const found = await read("request", { id, mission: listing?.items.find((item) => item.id === id)?.mission });
    if (keep()) request = found;
    return (context) => views.detail(found, context);
  }
  const found = await read("requests");
  if (keep()) listing = found;
  return (context) => [found.passkeys.map(views.pendingPasskey), views.list(found, context)];
}

function screenOf(error) {
  switch (error.code) {
    case "SIGNED_OUT":
      forget();
      return views.signIn;
    case "LINK_USED":
      return () => views.message("This link does not work", error.message, "If you have a passkey, sign in. If not, ask your operator for a new link, and say so if it was not you who used this one.", h("a", { href: home() }, "Sign in"));
    case "REQUEST_NOT_FOUND":
      return () => [views.back(home()), views.message("This request is not waiting for you", error.message)];
    default:
      return () => views.failure(error.message);
  }
}

// load drops an answer that a later load has overtaken, so that the buttons act on what is shown.
async function load() {
  const own = ++loads, latest = () => own === loads;
  const next = await route(latest).catch((error) => latest() && screenOf(error));
  if (!latest()) return;
  screen = next;
  draw();
}

function forget() {
  session.end();
  state.name = "";
  listing = request = undefined;
}

async function answer(approve) {
  if (!approve && !state.reason.trim()) {
    document.querySelector("[name=reason]").focus();
    throw new Error("Give a reason to reject. It tells the agent what to do instead.");
  }
  const { id, mission, opened_seq, resource } = request;
  const done = `You ${approve ? "approved" : "rejected"} ${views.title(request)} on ${resource}.`;
  await sign("answer", { id, mission, opened_seq, approve, reason: state.reason }).catch(async (error) => {
    if (error.code) await load(); // someone else may have answered
    throw error;
  });
  history.replaceState(null, "", home());
  await open();
  say("done", done);
}

const actions = {
  approve: () => answer(true),
  reject: () => answer(false),
  more: () => (state.shown += views.pageSize),
  reload: load,
  signIn: () => signIn().then(open),
  async signOut() {
    await call("signout").finally(forget);
    await open();
  },
  async enrol() {
    const passkey = await enrol(link);
    history.replaceState(null, "", home());
    forget();
    screen = passkey.awaits ? () => [views.unconfirmed(passkey), views.signIn()] : views.signIn;
    if (!passkey.awaits) say("done", "Your passkey is ready. Sign in with it.");
  },
  async confirm(code) {
    await sign("confirm", { code });
    await load();
    say("done", "The new passkey is confirmed.");
  },
};

function clearMessages() {
  say("problem");
  say("done");
}

// open shows the address anew.
async function open() {
  clearMessages();
  state.reason = "";
  screen = () => h("p.quiet", "Loading…");
  draw();
  await load();
  scrollTo(0, 0);
  element("view").focus({ preventScroll: true });
}

addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-action]");
  if (!button || state.busy) return;
  clearMessages();
  state.busy = true;
  draw();
  try {
    await actions[button.dataset.action](button.value);
  } catch (error) {
    say("problem", error.message);
  }
  state.busy = false;
  draw();
});

addEventListener("input", ({ target }) => {
  state[target.name] = target.value;
  draw();
});

// Only the list is read again: a request must not change while a person reads it.
function refresh() {
  if (document.hidden || state.busy) return;
  if (state.name && !location.hash.split("/")[2]) load();
  else draw();
}

addEventListener("hashchange", open);
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, refreshMS);
open();
