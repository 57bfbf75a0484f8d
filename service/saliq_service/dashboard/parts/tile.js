// An explanation in a list, and the erasing of explanations.

import { linkToCards } from "../core/address.js";
import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { Pictures } from "../core/fetched.js";
import { me } from "../core/session.js";
import { capitalised, counted, imageName, title, when } from "../core/words.js";
import { badge, photo } from "./basics.js";
import { confirm, tell } from "./overlays.js";

export const TONES = { reliable: "good", weak: "warning", unreliable: "bad", failed: "bad" };

const thumbnails = new Pictures();

export const thumbnail = (id) => photo(thumbnails.at(`/v1/explanations/${id}/thumbnail.jpg`));

/** `corner` holds the tile's own controls. */
export function tile(explanation, corner, { marked = false } = {}) {
  const { id, key, model, request, result, status, created_at } = explanation;
  const standing = result ? result.trust?.verdict : status;
  return h("li.tile", { key: id, class: marked && "marked" },
    h("a", { href: linkToCards([id]) },
      thumbnail(id),
      h("strong", { title: explanation.name }, imageName(explanation)),
      h("span", title(explanation)),
      h("small", model, me.value.sees_all && key && ` · by ${key}`),
      h("small", `${request.method} · ${when(created_at)}`),
      standing && badge(capitalised(standing) + (result ? " map" : ""), TONES[standing])),
    h("div.corner", corner));
}

/** Asks, erases, and calls `erased` with each id that is gone. */
export function erase(explanations, erased) {
  const what = explanations.length === 1 ? imageName(explanations[0]) : counted(explanations.length, "explanation");
  const left = [...explanations];
  confirm({
    heading: `Erase ${what}?`,
    words: "The image, its name and metadata, the map and the signed record are removed for good.",
    action: "Erase",
    async work() {
      while (left.length) {
        await send("DELETE", left[0].links.self).catch((error) => error.status === 404 || Promise.reject(error));
        erased(left.shift().id);
      }
      tell(`Erased ${what}.`);
    },
  });
}
