// A request as curl and as Python, with a button that copies it.

import { h, redraw } from "../core/dom.js";
import { switcher } from "./basics.js";
import { icon } from "./icons.js";

const LANGUAGES = { curl: "curl", python: "Python" };
const COPIED_MILLISECONDS = 2000;

let language = "curl", copied = null;

/** `navigator.clipboard` is missing on a plain http: address, where many services run. */
function copy(code) {
  getSelection().selectAllChildren(code);
  if (!document.execCommand("copy")) return; // The text stays selected, ready for the user's own copy.
  getSelection().empty();
  copied = code.textContent;
  setTimeout(() => {
    copied = null;
    redraw();
  }, COPIED_MILLISECONDS);
}

/** `commands` has a text for each language. */
export function commandBox(commands, note) {
  const code = commands[language];
  const onclick = ({ target }) => copy(target.closest(".command").querySelector("pre"));
  return h("div.command",
    h("div.row.apart",
      switcher("Language", Object.entries(LANGUAGES), language, (chosen) => (language = chosen)),
      h("button.button.small", { type: "button", onclick },
        copied === code ? [icon("done"), "Copied"] : [icon("copy"), "Copy"])),
    h("pre", { tabindex: 0, role: "group", "aria-label": `${LANGUAGES[language]} command` }, code),
    note && h("p.hint", note));
}
