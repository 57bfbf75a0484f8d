// What the parts of the page share. Text from users only ever goes in as text.

export const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;

export const className = ({ label, index }) => label ?? `class ${index}`;

/** What an explanation is of, as far as that is known yet. */
export function subject({ result, request }) {
  if (result) return className(result.target);
  return typeof request.target === "number" ? `class ${request.target}` : request.target ?? "The top class";
}

/** Runs `work`, and puts its failure into `place`. */
export async function reporting(place, work) {
  place.textContent = "";
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") place.textContent = error.message;
  }
}

/** One submission at a time. A disabled button would lose the keyboard's focus. */
export function onSubmit(form, work) {
  const submit = form.querySelector(".primary");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled === "true") return;
    submit.ariaDisabled = "true";
    await reporting(form.querySelector(".error"), () => work(form.elements));
    submit.ariaDisabled = "false";
  };
}
