// A place where files are chosen or dropped.

import { h } from "../core/dom.js";
import { iconButton } from "./basics.js";
import { icon } from "./icons.js";

export const IMAGES = "image/*,.heic,.heif,.avif,.tif,.tiff,.dcm,.dicom";

/** Shows the file in an <img>. One that the browser cannot decode, such as a HEIC, stays hidden. */
function show(img, file) {
  if (img.file === file) return;
  Object.assign(img, { file, hidden: true, src: URL.createObjectURL(file) });
  img.onload = img.onerror = ({ type }) => {
    img.hidden = type === "error";
    URL.revokeObjectURL(img.src);
  };
}

/** The form's value under `name` is a list of Files. */
export function chooser(form, name, label, { prompt, hint, accept, multiple = false }) {
  const files = form.values[name];
  const take = (given) => given.length && form.set(name, [...given].slice(0, multiple ? undefined : 1));
  const onchange = ({ target }) => {
    take(target.files);
    target.value = ""; // The same file can then be chosen again.
  };
  const ondrop = (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  };
  return form.field(name, label, (own) =>
    h("div.drop", { class: files.length && "filled", ondrop },
      files.length
        ? accept === IMAGES && h("img", { alt: "", drawn: (img) => show(img, files[0]) })
        : icon("upload"),
      h("span", files.map((file) => file.name).join(", ") || prompt),
      h("input", { ...own, type: "file", title: "", accept, multiple, onchange }),
      files.length && iconButton("close", `Remove ${files.map((file) => file.name).join(", ")}`, () => form.set(name, []))),
  hint);
}
