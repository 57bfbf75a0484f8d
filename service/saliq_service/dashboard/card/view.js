// A card as a whole.

import { h } from "../core/dom.js";
import { me } from "../core/session.js";
import { counted, imageName, title, when } from "../core/words.js";
import { iconButton, loading, problem } from "../parts/basics.js";
import { erase } from "../parts/tile.js";
import { exportsView } from "./exports.js";
import { pictureView } from "./picture.js";
import { readingView } from "./reading.js";

/** `replace` gets the id of the explanation that takes this one's place. */
export function cardView(card, { close, erased, replace }) {
  const { explanation } = card, { may_submit } = me.value;
  const again = explanation && may_submit && card.canAskAgain ? (detection) => card.askAgain(replace, detection) : null;
  const label = explanation && `${title(explanation)}, by ${explanation.request.method}`;
  return h("article.card", { key: card.id, id: `card-${card.id}`, tabindex: -1, "aria-label": label },
    h("header",
      h("div", explanation ? heading(explanation) : !card.missing && loading()),
      explanation && may_submit && iconButton("erase", "Erase", () => erase([explanation], erased)),
      iconButton("close", "Close", close),
      problem(card.missing, card.missing?.status !== 404 && card.load),
      card.refused && h("div.refused", { key: card.refused.message, drawn: showOnce }, problem(card.refused))),
    explanation && [pictureView(card, again), readingView(card, again), exportsView(card)]);
}

/** The button that failed may be far below the header. */
function showOnce(node) {
  if (!node.dataset.shown) node.scrollIntoView({ block: "nearest" });
  node.dataset.shown = true;
}

function heading(explanation) {
  const { key, model, request, result, created_at } = explanation;
  const about = [
    `${request.method} on ${model}`,
    result && counted(result.model_calls, "model call"),
    when(created_at),
    me.value.sees_all && key && `by ${key}`,
  ];
  return [
    h("p.name", imageName(explanation)),
    h("h2", title(explanation)),
    h("p.hint", about.filter(Boolean).join(" · ")),
  ];
}
