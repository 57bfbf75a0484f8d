// What can be taken away from a card: its files, and the commands that make its map.

import { curl, python } from "../core/commands.js";
import { h } from "../core/dom.js";
import { button } from "../parts/basics.js";
import { commandBox } from "../parts/command.js";
import { icon } from "../parts/icons.js";

/** The dashboard notes an embedding's second file under this name in the metadata. */
export const SECOND_IMAGE = "second_image";

export function exportsView(card) {
  return h("div.exports",
    card.view && downloads(card),
    h("section", h("h3", "The same from code"), commands(card)));
}

const fileName = ({ id, view }, ending, onScreen) =>
  `${id.slice(0, 8)}-${onScreen && view.adjusted ? "adjusted-" : ""}${ending}`;

function downloads(card) {
  const { links } = card.explanation;
  const offer = (words, path, name) => {
    const sign = card.isBusyWith(name) ? h("span.spinner") : icon("download");
    return button([sign, words], () => card.save(path, name), { class: "small" });
  };
  const onScreen = (words, file) => offer(words, card.pathOf(file), fileName(card, file, true));
  const signed = (words, path, file) => offer(words, path, fileName(card, file));
  const group = (heading, ...buttons) => h("section", h("h3", heading), h("div.row", buttons));
  return h("div.downloads",
    group("The picture on screen", onScreen("Overlay", "overlay.png"), onScreen("Figure", "figure.png")),
    group(card.view.adjusted ? "The signed map, without your adjustments" : "The signed map",
      signed("Report", links.report, "report.html"),
      signed("Record", links.record, "record.json"),
      signed("Arrays", links.arrays, "arrays.npz"),
      signed("Bundle", links.bundle, "bundle.zip")));
}

/** A name may be a path or any other text, so a command only ever reads a file in its own folder. */
const fileCalled = (name, placeholder) => new File([], name?.split(/[/\\]/).at(-1) || placeholder);

function commands(card) {
  const { request, metadata } = card.explanation;
  const { name, url, ...rest } = card.request;
  const images = {
    image: fileCalled(name, "IMAGE"),
    compare_to: request.compare_to && fileCalled(metadata[SECOND_IMAGE], "SECOND_IMAGE"),
  };
  const fields = { ...images, name: name === images.image.name ? null : name, ...rest };
  const shell = [curl("/v1/explanations", { flags: ["-H", "Prefer: wait=300"], fields: { ...fields, url } })];
  const program = [python("explanation = client.explain", { ...fields, model: url ?? rest.model })];
  if (card.view?.adjusted) {
    shell.push(curl(card.pathOf("overlay.png"), { flags: ["-o", fileName(card, "overlay.png", true)] }));
  }
  if (card.view?.adjustment.clear_only) program.push("# This map has all its cells. The curl command can hide some.");
  const files = Object.values(images).filter(Boolean).map((file) => file.name).join(" and ");
  const note = `Run it in the folder that holds ${files}.${url ? " The URL's credentials are left out." : ""}`;
  return commandBox({ curl: shell.join("\n\n"), python: program.join("\n") }, note);
}
