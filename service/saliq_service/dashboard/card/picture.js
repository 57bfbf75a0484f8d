// A card's photograph with the map over it, and the legend and the controls below.

import { h } from "../core/dom.js";
import { counted, figure, isExplained, withScore } from "../core/words.js";

const PENALTIES = [0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1];

/** Lays an element over this box of a photograph of this size. The style sheet does the rest. */
const placed = ({ x, y, width, height }, [across, down]) =>
  ({ "--x": x / across, "--y": y / down, "--width": width / across, "--height": height / down });

/** A detector's box may reach beyond the image. */
function inImage([x, y, width, height], [across, down]) {
  const left = Math.max(x, 0), top = Math.max(y, 0);
  return { x: left, y: top, width: Math.min(x + width, across) - left, height: Math.min(y + height, down) - top };
}

/** `choose` explains another detection. It is null where that cannot be done. */
export function pictureView(card, choose) {
  const { explanation: { result }, view } = card;
  return h("div.visual",
    h("div.backdrop", card.photo && frame(card, choose)),
    result?.detections?.length && detectionList(result, choose),
    card.secondPhoto && h("figure.second",
      h("img", { src: card.secondPhoto, alt: "The second image" }),
      h("figcaption.hint", "Compared to this image")),
    view && [legend(view), controls(card)]);
}

function frame(card, choose) {
  const { result } = card.explanation, map = layer(card);
  const muted = map ? Math.min(1, 3 * card.opacity) : 0;
  const onload = ({ target }) =>
    target.closest(".backdrop").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  return h("div.frame", { style: { "--opacity": card.opacity, "--muted": muted } },
    h("img", { src: card.photo, alt: "The image", onload }),
    map,
    result?.box && outline(result),
    result?.detections?.map((detection) => box(detection, result, choose)));
}

/** The last preview stays until the map has come. After a failure it goes, because it is no result. */
function layer({ view, preview, going, missing, explanation: { result } }) {
  const image = (src, alt, { region, image_size }) =>
    h("img.layer", { src, alt, style: placed(region, image_size ?? [region.width, region.height]) });
  if (view) return image(view.layer, view.caption, result);
  const stands = preview && (going || (result && !missing));
  return stands && image(preview.layer, `A preview from ${counted(preview.model_calls, "model call")}`, preview);
}

/** Marks what was explained: the region, or else the box. */
function outline({ outline, box, image_size }) {
  const { x, y, width, height } = inImage(box, image_size);
  const d = outline?.map((points) => `M${points}Z`).join("") ?? `M${x},${y}h${width}v${height}h${-width}Z`;
  const props = { viewBox: `0 0 ${image_size}`, preserveAspectRatio: "none", "aria-hidden": true };
  return h("svg", props, h("path", { d }), h("path", { d }));
}

const chooses = (detection, result, choose) => ({
  type: "button",
  disabled: !choose,
  "aria-current": isExplained(detection, result),
  onclick: ({ detail }) => detail < 2 && choose(detection),
});

/** A smaller box lies over a larger one. */
function box(detection, result, choose) {
  const seen = inImage(detection.box, result.image_size), area = ({ box }) => box[2] * box[3];
  const depth = result.detections.filter((other) => area(other) > area(detection)).length;
  return h("button.box", {
    ...chooses(detection, result, choose),
    "aria-label": `Explain ${withScore(detection)} at ${Math.round(seen.x)}, ${Math.round(seen.y)}`,
    style: { ...placed(seen, result.image_size), "z-index": depth },
  }, h("span", withScore(detection)));
}

/** A detector may give one object two classes, and then a click can only reach the list's entry. */
function detectionList(result, choose) {
  const entry = (detection, place) => {
    const light = ({ target, type }) =>
      target.closest(".visual").querySelectorAll(".box")[place]?.classList.toggle("lit", type === "pointerenter");
    const props = { ...chooses(detection, result, choose), onpointerenter: light, onpointerleave: light };
    return h("button.chip", props, withScore(detection));
  };
  return h("div",
    h("div.chips.detections", { role: "group", "aria-label": "Detections", tabindex: choose ? null : 0 },
      result.detections.map(entry)),
    choose && h("p.hint", "To explain another detection, click its box or its name."));
}

const legend = ({ colours, ticks, unit, caption }) =>
  h("figure.legend",
    h("div.ramp", { style: { "--ramp": `linear-gradient(to right, ${colours})` } }),
    h("div.ticks", ticks.map((tick) => h("span", tick))),
    h("figcaption.hint", `${unit}. ${caption}`));

function slider(label, words, props, slide) {
  const oninput = ({ target }) => slide(target.valueAsNumber);
  return h("label.slider",
    h("span", label),
    h("input", { type: "range", "aria-label": label, "aria-valuetext": words, ...props, oninput }),
    h("span.number", words));
}

function controls(card) {
  const { wanted, explanation: { request, result } } = card;
  const opacity = Math.round(100 * card.opacity);
  const signed = result.penalty ?? 0, penalty = wanted.penalty ?? signed;
  const steps = [...new Set([...PENALTIES, signed])].sort((a, b) => a - b);
  const setPenalty = (step) => card.adjust({ penalty: steps[step] === signed ? null : steps[step] });
  const hideCells = ({ target }) => card.adjust({ clear_only: target.checked });
  return h("div.controls",
    slider("Opacity", `${opacity}%`, { value: opacity }, (to) => (card.opacity = to / 100)),
    request.method.startsWith("leg") && [
      slider("Penalty", figure(penalty), { max: steps.length - 1, value: steps.indexOf(penalty) }, setPenalty),
      h("label.check",
        h("input", { type: "checkbox", checked: wanted.clear_only, oninput: hideCells }),
        "Hide cells within their error bars"),
    ]);
}
