// What lies over the page: dialogs, the question before something is destroyed, and messages.

import { h, redraw } from "../core/dom.js";
import { button, iconButton, problem } from "./basics.js";
import { icon } from "./icons.js";

const MESSAGE_MILLISECONDS = 5000;

/** The dialog stays in the document while it is closed, so that the browser gives the focus back. */
export function dialog(heading, open, close, ...body) {
  const drawn = (node) => node.open !== open && (open ? node.showModal() : node.close());
  const oncancel = ({ target, currentTarget }) => target === currentTarget && close(); // A file chooser cancels too.
  const onclose = ({ target }) => target.open || close();
  return h("dialog", { "aria-label": heading, oncancel, onclose, drawn },
    open && [h("h2", heading), body, iconButton("close", "Close", close)]);
}

let question = null;

/** Asks first, and then runs `work`. If that fails, the question stays with the reason. */
export function confirm({ heading, words, action, work }) {
  question = { heading, words, action, work, busy: false, error: null };
}

async function agree(asked) {
  if (asked.busy) return;
  Object.assign(asked, { busy: true, error: null });
  try {
    await asked.work();
    if (question === asked) question = null;
  } catch (error) {
    if (question === asked) asked.error = error;
    else tell(error.message, { failed: true });
  }
  asked.busy = false;
  redraw();
}

function questionView() {
  const close = () => (question = null);
  return dialog(question?.heading, question !== null, close, question && [
    h("p.quiet", question.words),
    problem(question.error),
    h("div.row.end",
      button("Keep", close),
      button(question.action, () => agree(question), { class: "danger", "aria-disabled": question.busy })),
  ]);
}

const messages = new Set();

/** Shows a message in a corner. One about a failure stays until it is dismissed. */
export function tell(words, { failed = false, action } = {}) {
  const message = { words, failed, action };
  messages.add(message);
  if (!failed) setTimeout(() => dismiss(message), MESSAGE_MILLISECONDS);
  redraw();
}

function dismiss(message) {
  messages.delete(message);
  redraw();
}

function messageView(message) {
  const { words, failed, action } = message;
  const act = () => {
    dismiss(message);
    action.work();
  };
  return h("div.message", { class: failed ? "bad" : "good", role: failed ? "alert" : "status" },
    icon(failed ? "bad" : "good"),
    h("p", words),
    action && button(action.words, act, { class: "small" }),
    iconButton("close", "Dismiss", () => dismiss(message)));
}

export const overlays = () => [questionView(), h("div.messages", [...messages].map(messageView))];
