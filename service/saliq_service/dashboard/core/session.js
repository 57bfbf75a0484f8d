// Who is using the page. Whenever that changes the page is loaded anew, so that nothing of the last
// person's stays on the screen or in memory.

import { json, key, Problem } from "./api.js";
import { Fetched } from "./fetched.js";

const NOTICE = "saliq-notice";

/** This says why the page is asking for a key again. */
export const notice = sessionStorage.getItem(NOTICE);
sessionStorage.removeItem(NOTICE);

/** Its value has the key's `name` and `role`, `may_submit`, `may_manage_models` and `sees_all`. */
export const me = new Fetched(() => json("/v1/me"));

export async function signIn(token) {
  const unknown = new Problem({ errors: [{ field: "key", detail: "The service does not know this key." }] });
  if (!/^[!-~]+$/.test(token)) throw unknown;
  await json("/v1/me", { token }).catch((error) => Promise.reject(error.status === 401 ? unknown : error));
  key.set(token);
  if (location.hash === "#sign-in") history.replaceState(null, "", "/");
  location.reload();
}

export function signOut() {
  key.forget();
  history.replaceState(null, "", "/");
  location.reload();
}

addEventListener("unauthorized", () => {
  if (key.get()) sessionStorage.setItem(NOTICE, "Your key no longer works. It was revoked or replaced.");
  else if (!me.value) return; // The page has only just opened, and now asks for a key.
  key.forget();
  location.reload();
});

// A key may have been revoked while its tab was in the background.
addEventListener("focus", () => me.value && me.load());
