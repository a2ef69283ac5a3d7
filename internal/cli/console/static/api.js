// Reading from cainctl. The secret is kept for this origin alone, so that bookmarks and new tabs work.

// adoptSecret moves the secret of cainctl's link out of the address bar.
export function adoptSecret() {
  const secret = location.hash.match(/^#secret=(\w+)/)?.[1];
  if (!secret) return;
  localStorage.setItem("secret", secret);
  history.replaceState(null, "", "#/");
}

export function queryOf(params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return query && `?${query}`;
}

// get throws an Error with a code: the cluster's, the console's, or NO_CONSOLE if cainctl did not answer.
export async function get(path, params = {}, signal = new AbortController().signal) {
  let response, body;
  try {
    response = await fetch(`api/${path}${queryOf(params)}`, {
      headers: { Authorization: `Bearer ${localStorage.getItem("secret")}` },
      signal: AbortSignal.any([signal, AbortSignal.timeout(path === "health" ? 8e3 : 60e3)]),
    });
    body = await response.json();
  } catch {
    throw Object.assign(new Error("cainctl did not answer"), { code: "NO_CONSOLE" });
  }
  if (!response.ok) throw Object.assign(new Error(body.message), { code: body.code });
  return body;
}
