// State that comes from the service. Each kind knows whether it is on its way, and why it failed.

import { json, picture } from "./api.js";
import { redraw } from "./dom.js";

export class Fetched {
  value = null;
  error = null;
  loading = false;
  #get;
  #latest;

  constructor(get) {
    this.#get = get;
    this.load();
  }

  /** Fetches the value again. The old one stays until then, and only the latest reply counts. */
  load = async () => {
    Object.assign(this, { loading: true, error: null });
    const attempt = (this.#latest = this.#get());
    const outcome = await attempt.then((value) => ({ value }), (error) => ({ error }));
    if (attempt === this.#latest) Object.assign(this, outcome, { loading: false });
    redraw();
  };
}

/** Pictures that are fetched when a view first asks for them. */
export class Pictures {
  #byPath = new Map();

  at(path) {
    if (!this.#byPath.has(path)) this.#byPath.set(path, new Fetched(() => picture(path)));
    return this.#byPath.get(path);
  }
}

/** A list that comes a page at a time. */
export class Listing {
  items = null;
  error = null;
  loading = false;

  constructor(path) {
    this.next = this.first = path;
    this.more();
  }

  more = async () => {
    if (this.loading || !this.next) return;
    Object.assign(this, { loading: true, error: null });
    try {
      const page = await json(this.next);
      Object.assign(this, { items: [...(this.items ?? []), ...page.items], next: page.next });
    } catch (error) {
      this.error = error;
    }
    this.loading = false;
    redraw();
  };

  /** Updates the items that are still on the first page. If that fails, they stay as they were. */
  async refresh() {
    const page = await json(this.first).catch(() => ({ items: [] }));
    this.items = this.items.map((item) => page.items.find(({ id }) => id === item.id) ?? item);
    redraw();
  }

  remove(id) {
    this.items = this.items.filter((item) => item.id !== id);
  }
}
