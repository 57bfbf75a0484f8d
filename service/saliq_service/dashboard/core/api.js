// The public API, called with this tab's key.

const KEY = "saliq-key";
const RETRY_MILLISECONDS = [300, 1000];

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

/** A refusal. `errors` has a `field` and a `detail` for each thing that must change. */
export class Problem extends Error {
  constructor({ detail, status, errors }) {
    super(detail);
    Object.assign(this, { status, errors: errors ?? [] });
  }

  /** The same request may work a moment later. */
  get passing() {
    return this.status === undefined || this.status === 429 || this.status > 500;
  }
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

async function once(path, read, { headers, token = key.get(), ...options }) {
  if (token) headers = { ...headers, Authorization: `Bearer ${token}` };
  let reply;
  try {
    reply = await fetch(path, { headers, ...options });
    if (reply.ok) return reply.status === 204 ? null : await read(reply);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Problem({ detail: "saliq does not answer." });
  }
  if (reply.status === 401 && token === key.get()) dispatchEvent(new Event("unauthorized"));
  const problem = await reply.json().catch(() => ({}));
  throw new Problem({ detail: `The server answered ${reply.status}.`, ...problem, status: reply.status });
}

/** Reading does no harm, so a request that is dropped is sent again. */
async function get(path, read, options = {}) {
  for (const delay of RETRY_MILLISECONDS) {
    try {
      return await once(path, read, options);
    } catch (error) {
      if (!error.passing) throw error;
      await pause(delay);
    }
  }
  return once(path, read, options);
}

export const json = (path, options) => get(path, (reply) => reply.json(), options);
export const text = (path, options) => get(path, (reply) => reply.text(), options);
export const blob = (path, options) => get(path, (reply) => reply.blob(), options);

/** Gives a picture as a data: URL, because an <img> cannot send the key. */
export async function picture(path, options) {
  const reader = new FileReader();
  reader.readAsDataURL(await blob(path, options));
  return new Promise((resolve) => (reader.onload = () => resolve(reader.result)));
}

export async function download(path, name) {
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(await blob(path)), download: name }).click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Returns a request's fields as a form's parts: pairs of a name and a text or a File. */
export function partsOf(fields) {
  return Object.entries(fields).flatMap(([name, value]) => {
    if (value == null || value === "") return [];
    const files = [value].flat().filter((each) => each instanceof File);
    if (files.length) return files.map((file) => [name, file]);
    return [[name, typeof value === "object" ? JSON.stringify(value) : String(value)]];
  });
}

export function send(method, path, fields) {
  const body = fields && new FormData();
  for (const [name, value] of partsOf(fields ?? {})) body.append(name, value);
  return once(path, (reply) => reply.json(), { method, body });
}
