// The public API, with this tab's key.

const KEY = "saliq-key";

export const key = {
  get: () => sessionStorage.getItem(KEY) ?? "",
  set: (value) => sessionStorage.setItem(KEY, value),
};

/** The reply, or an Error with the problem's `status` and its detail as the message. */
export async function call(path, { headers = {}, ...options } = {}) {
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  let reply;
  try {
    reply = await fetch(path, { headers, ...options });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("saliq does not answer.");
  }
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  if (reply.status === 401) dispatchEvent(new Event("unauthorized"));
  const message = problem.detail ?? `The server answered ${reply.status}.`;
  throw Object.assign(new Error(message), { status: reply.status });
}

export const json = async (path, options) => (await call(path, options)).json();

export const blobUrl = async (path, options) =>
  URL.createObjectURL(await (await call(path, options)).blob());

/** `fields` are pairs of a name and a text or a File. */
export function post(path, fields) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return json(path, { method: "POST", body });
}
