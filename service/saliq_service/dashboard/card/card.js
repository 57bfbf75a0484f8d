// The state of one explanation on screen. Its picture, its words, its downloads and its commands are
// all derived from this, so they cannot disagree.

import { blob, download, json, pause, picture, send } from "../core/api.js";
import { modelPath } from "../core/catalogue.js";
import { redraw } from "../core/dom.js";
import { isGoing } from "../core/words.js";

const AS_SIGNED = { penalty: null, clear_only: false };
const HOLD = { Prefer: "wait=1" };

export class Card {
  /** These come from the service. `preview` is the map so far, while the explanation runs. */
  explanation = null;
  photo = null;
  secondPhoto = null;
  preview = null;
  /** This is the map on screen, with the `adjustment` that it was drawn for. */
  view = null;
  /** This is what the controls ask for. It runs ahead of `view` while that is being fetched. */
  wanted = AS_SIGNED;
  opacity = 1;
  /** Something could not be fetched, and `load` tries again. */
  missing = null;
  /** Something that the user asked for has failed. */
  refused = null;
  /** The service is out of reach, and the card is waiting for it. */
  offline = false;

  #closing = new AbortController();
  #drawing = new AbortController();
  #underWay = new Set();

  constructor(id, onEnd) {
    Object.assign(this, { id, onEnd });
    this.load();
  }

  close() {
    this.#closing.abort();
  }

  /** The card is waiting for the explanation to end. */
  get going() {
    return this.explanation ? isGoing(this.explanation) && this.#underWay.has("end") : !this.missing;
  }

  /** This is the request that gives the map on screen, without its images. */
  get request() {
    const { request, model, name, metadata } = this.explanation;
    const { method, target, contrast, box, budget, seed, range, evaluate, expected, sanity_check, url, spec } = request;
    const penalty = this.view?.adjustment.penalty ?? null;
    return {
      ...(url ? { url, spec } : { model }),
      method: penalty === null ? method : "leg-tv",
      target, contrast, box, budget, range, expected, name,
      seed: seed || null,
      evaluate: evaluate || null,
      sanity_check: sanity_check || null,
      options: penalty === null ? request.options : { ...request.options, penalty },
      metadata: Object.keys(metadata).length ? metadata : null,
    };
  }

  /** Gives the path of the picture on screen, as `overlay.png` or as `figure.png`. */
  pathOf(file) {
    const opacity = this.opacity < 1 ? this.opacity : null;
    return `${this.explanation.links.view}/${file}${queryOf({ ...this.view.adjustment, opacity })}`;
  }

  /** The service gives back neither a URL's credentials nor the file of a second image. */
  get canAskAgain() {
    return !this.explanation.request.url && !this.explanation.request.compare_to;
  }

  /** Fetches whatever the card lacks. */
  load = async () => {
    this.missing = null;
    const path = `/v1/explanations/${this.id}`;
    await this.#fetch("explanation", async (options) => (this.explanation ??= await json(path, options)));
    if (!this.explanation) return;
    const { preview, compare_to } = this.explanation.links;
    this.#fetch("photo", async (options) => (this.photo ??= await picture(preview, options)));
    if (compare_to) this.#fetch("second", async (options) => (this.secondPhoto ??= await picture(compare_to, options)));
    if (isGoing(this.explanation)) await this.#fetch("end", (options) => this.#follow(options));
    if (this.explanation.result) this.#attempt("missing", () => this.#draw());
  };

  adjust(changes) {
    this.wanted = { ...this.wanted, ...changes };
    this.load();
  }

  reset = () => this.adjust(AS_SIGNED);

  cancel = () => this.#act("cancel", () => send("POST", this.explanation.links.cancel));

  save = (path, name) => this.#act(name, () => download(path, name));

  isBusyWith = (name) => this.#underWay.has(name);

  /** Asks for the map on screen, or for another `detection`'s, and calls `then` with the new id. */
  askAgain(then, detection) {
    return this.#act("again", async () => {
      const image = new File([await blob(this.explanation.links.image)], this.id);
      const other = detection && { box: detection.box, target: await this.#classOf(detection) };
      const { id } = await send("POST", "/v1/explanations", { image, ...this.request, ...other });
      if (!this.#closing.signal.aborted) then(id);
    });
  }

  /** A label that several classes share does not say which of them is meant. */
  async #classOf({ label, index }) {
    const { spec } = await json(modelPath(this.explanation.model));
    const shared = spec.labels?.filter((each) => each === label).length > 1;
    return label && !shared ? label : index;
  }

  async #follow({ signal }) {
    this.#fetch("previews", () => this.#followPreviews(signal));
    while (true) {
      const rest = pause(100); // A proxy may drop `Prefer`.
      try {
        this.explanation = await json(this.explanation.links.self, { signal, headers: HOLD });
        this.offline = false;
      } catch (error) {
        if (!error.passing) throw error;
        this.offline = true;
      }
      if (!isGoing(this.explanation)) break;
      redraw();
      await rest;
    }
    this.onEnd();
  }

  async #followPreviews(signal) {
    const { preview_map } = this.explanation.links;
    while (this.going) {
      const path = `${preview_map}?after=${this.preview?.model_calls ?? 0}`;
      // `#follow` meets the same trouble, and reports it.
      const [preview] = await Promise.all([json(path, { signal, headers: HOLD }).catch(() => null), pause(100)]);
      this.preview = preview ?? this.preview;
      redraw();
    }
  }

  /** A view that is no longer wanted is given up, which also stops the service's work on it. */
  async #draw() {
    this.#drawing.abort();
    this.#drawing = new AbortController();
    const adjustment = this.wanted, signal = AbortSignal.any([this.#drawing.signal, this.#closing.signal]);
    if (this.view?.adjustment === adjustment) return;
    this.view = { ...(await json(this.explanation.links.view + queryOf(adjustment), { signal })), adjustment };
  }

  #fetch(name, work) {
    return this.#alone(name, () => this.#attempt("missing", () => work({ signal: this.#closing.signal })));
  }

  #act(name, work) {
    this.refused = null;
    return this.#alone(name, () => this.#attempt("refused", work));
  }

  /** Work that is under way is not begun a second time. */
  async #alone(name, work) {
    if (this.#underWay.has(name)) return;
    this.#underWay.add(name);
    await work();
    this.#underWay.delete(name);
    redraw();
  }

  /** Runs `work`, and keeps its failure in the field that `place` names. */
  async #attempt(place, work) {
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") this[place] = error;
    }
    redraw();
  }
}

function queryOf(settings) {
  const given = Object.entries(settings).filter(([, value]) => value !== null && value !== false);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
