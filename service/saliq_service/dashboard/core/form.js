// A form's state: what has been typed, whether it is being sent, and what was wrong with it.
// Controls have the names of the API's fields, so each refusal lands beside the control to change.

import { Problem } from "./api.js";
import { h, redraw, reveal } from "./dom.js";

export const refusal = (field, detail) => new Problem({ detail, errors: [{ field, detail }] });

export class Form {
  busy = false;
  errors = [];
  /** These fields have a control in the view that is being described. */
  #placed = new Set();

  constructor(id, values, onEdit = () => {}) {
    Object.assign(this, { id, values, onEdit });
  }

  set(name, value) {
    this.values[name] = value;
    this.errors = this.errors.filter((error) => this.#controlOf(error) !== name);
    this.onEdit(name);
    redraw();
  }

  /** An error in `spec.size` belongs to the control of that name, or else to `spec`. */
  #controlOf({ field = "" }) {
    return Object.hasOwn(this.values, field) ? field : field.split(".")[0];
  }

  /** Describes the <form>. While `work` runs, the form cannot be sent again. */
  view(work, props, children) {
    const onsubmit = (event) => {
      event.preventDefault();
      if (!this.busy) this.#submit(work);
    };
    this.#placed = new Set(); // The children have been described, so this is for the next view.
    return h("form", { id: this.id, novalidate: true, autocomplete: "off", onsubmit, ...props }, children);
  }

  async #submit(work) {
    Object.assign(this, { busy: true, errors: [] });
    try {
      await work(this.values);
    } catch (error) {
      this.errors = error.errors?.length ? error.errors : [{ detail: error.message }];
    }
    this.busy = false;
    redraw(() => this.revealErrors());
  }

  revealErrors() {
    const wrong = [...document.querySelectorAll(`#${this.id} :is([aria-invalid="true"], .problem)`)];
    for (const node of wrong) node.closest("details")?.setAttribute("open", "");
    reveal(wrong[0]);
  }

  /** Describes a label, the control that `control` makes of its props, and a hint or the errors. */
  field(name, label, control, hint) {
    const id = `${this.id}-${name}`;
    const errors = this.errors.filter((error) => this.#controlOf(error) === name);
    this.#placed.add(name);
    return h("div.field",
      h("label", { for: id }, label),
      control({ id, "aria-invalid": errors.length > 0, "aria-describedby": `${id}-about` }),
      h("div", { id: `${id}-about` },
        errors.length ? errors.map((error) => this.#error(name, error)) : hint && h("p.hint", hint)));
  }

  #error(name, { field, detail, choices }) {
    const alert = (words) => h("p.field-error", { role: "alert" }, words);
    if (!choices) return alert(field === name ? detail : `${field.slice(name.length + 1)}: ${detail}`);
    const choice = ({ index, label, hint }) => {
      const onclick = () => this.set(name, String(index));
      return h("button.chip", { type: "button", title: label, onclick }, label.split(",")[0], hint && h("small", hint));
    };
    return [alert(`Which class do you mean by “${this.values[name]}”?`), h("div.chips", choices.map(choice))];
  }

  input(name, label, { hint, tag = "input", ...props } = {}) {
    const oninput = ({ target }) => this.set(name, target.value);
    return this.field(name, label, (own) => h(tag, { ...own, ...props, value: this.values[name], oninput }), hint);
  }

  /** Each choice is a value, or a pair of a value and its words. */
  select(name, label, choices, hint) {
    const option = (choice) => {
      const [value, words = value] = [choice].flat();
      return h("option", { key: value, value, selected: value === this.values[name] }, words);
    };
    const oninput = ({ target }) => this.set(name, target.value);
    return this.field(name, label, (own) => h("select", { ...own, oninput }, choices.map(option)), hint);
  }

  checkbox(name, label) {
    const oninput = ({ target }) => this.set(name, target.checked);
    return h("label.check", h("input", { type: "checkbox", checked: this.values[name], oninput }), label);
  }

  /** Describes the errors that have no control, and the button. It must come after the controls. */
  footer(words, { waiting = this.busy } = {}) {
    const others = this.errors.filter((error) => !this.#placed.has(this.#controlOf(error)));
    // A disabled button would lose the keyboard's focus. `detail` counts the clicks of a double-click.
    const onclick = (event) => (waiting || event.detail > 1) && event.preventDefault();
    return [
      others.map(({ field, detail }) => h("p.problem", { role: "alert", tabindex: -1 }, field && `${field}: `, detail)),
      h("button.button.primary.submit", { "aria-disabled": waiting, onclick }, waiting && h("span.spinner"), words),
    ];
  }
}
