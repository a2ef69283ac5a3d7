// Calls to cainctl, and the browser's half of each WebAuthn ceremony.

// The session only reads. It is kept for this origin, so that a notice's link opens without another sign-in.
export const session = {
  get: () => localStorage.getItem("session"),
  set: (token) => localStorage.setItem("session", token),
  end: () => localStorage.removeItem("session"),
};

// call posts body, or gets if it is null. Its errors have the refusal's code.
export async function call(path, body = {}) {
  let response, result;
  try {
    response = await fetch(`api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", "Cain-Session": session.get() ?? "" },
      body: body && JSON.stringify(body),
      referrerPolicy: "same-origin", // under the page's no-referrer, a browser may send "Origin: null"
      signal: AbortSignal.timeout(60e3),
    });
    result = await response.json();
  } catch {
    throw new Error("The server did not answer.");
  }
  if (!response.ok) throw Object.assign(new Error(result.message), { code: result.code });
  return result;
}

const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const base64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));
const encode = (bytes) => base64(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

const browserErrors = {
  NotAllowedError: "The passkey prompt was closed or timed out, or this device has no passkey with a screen lock or PIN. Nothing was signed.",
  InvalidStateError: "This device already has a passkey of yours.",
};

// ceremony has the authenticator "create" a passkey or "get" an assertion, and returns its response as JSON.
async function ceremony(kind, options) {
  if (!window.PublicKeyCredential) throw new Error("This browser has no passkeys. If the page opened inside another app, open it in your usual browser.");
  const publicKey = { ...options, challenge: decode(options.challenge) };
  if (options.user) publicKey.user = { ...options.user, id: decode(options.user.id) };
  for (const list of ["allowCredentials", "excludeCredentials"]) publicKey[list] = options[list]?.map((c) => ({ ...c, id: decode(c.id) }));
  let credential;
  try {
    credential = await navigator.credentials[kind]({ publicKey });
  } catch (error) {
    throw new Error(browserErrors[error.name] ?? error.message);
  }
  const response = {};
  for (const name of ["clientDataJSON", "attestationObject", "authenticatorData", "signature", "userHandle"]) {
    if (credential.response[name]) response[name] = encode(credential.response[name]);
  }
  if (kind === "create") response.publicKey = encode(credential.response.getPublicKey());
  return { id: credential.id, rawId: encode(credential.rawId), type: credential.type, response };
}

export async function signIn() {
  const credential = await ceremony("get", await call("signin/begin"));
  session.set((await call("signin/finish", credential)).session);
}

// sign has the server build a command, and a passkey sign its digest.
export async function sign(path, args) {
  const { command, options } = await call(path, args);
  await call("relay", { command, credential: await ceremony("get", options) });
}

// The PKCS #8 form of an Ed25519 key is these bytes and the seed (RFC 8410, section 7).
const pkcs8Prefix = [0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20];

// openLink returns an invitation's one-time key, of which only the public half is ever sent.
export async function openLink(seed) {
  if (!/^[\w-]{43}$/.test(seed)) throw Object.assign(new Error("It is incomplete: a part may have been lost in copying."), { code: "LINK_USED" });
  const secret = await crypto.subtle.importKey("pkcs8", Uint8Array.of(...pkcs8Prefix, ...decode(seed)), "Ed25519", true, ["sign"]).catch(() => {
    throw new Error("This browser is too old to enrol with: it lacks Ed25519. Update it, or open the link in another.");
  });
  const key = "ed25519:" + base64(decode((await crypto.subtle.exportKey("jwk", secret)).x));
  return { secret, key, name: (await call("enrol/begin", { key })).name };
}

export async function enrol({ secret, key }) {
  const credential = await ceremony("create", (await call("enrol/begin", { key })).options);
  const { command } = await call("enrol/command", { key, credential });
  const { op, args } = JSON.parse(command);
  if (op !== "passkey.add" || args.key !== "passkey:" + base64(decode(credential.response.publicKey))) throw new Error("The server asked to enrol another key. Nothing was signed.");
  const sig = base64(await crypto.subtle.sign("Ed25519", secret, new TextEncoder().encode(`CAIN42/COMMAND/v1\n${command}`)));
  return call("enrol/finish", { key, command, sig });
}
