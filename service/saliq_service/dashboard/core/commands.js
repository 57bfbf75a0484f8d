// Requests as text for a POSIX shell and for Python. Whatever a user named stays one quoted word.

import { key, partsOf } from "./api.js";

function quoted(word) {
  if (/^[\w@=./:-]+$/.test(word)) return word;
  // A terminal would obey a control character as it is pasted, so printf makes it instead.
  const printed = (character) => `'"$(printf '\\${character.charCodeAt(0).toString(8)}')"'`;
  return `'${word.replaceAll("'", "'\\''").replace(/[\0-\t\v-\x1f\x7f]/g, printed)}'`;
}

// After -F, curl gives a meaning to @ < ; , and quotes. After --form-string it gives none.
function part([name, value]) {
  if (!(value instanceof File)) {
    return `${/^\w[\w.@-]*$/.test(value) ? "-F" : "--form-string"} ${quoted(`${name}=${value}`)}`;
  }
  const plain = /^\w[\w.-]*$/.test(value.name);
  const file = plain ? value.name : `"./${value.name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${quoted(`${name}=@${file}`)}`;
}

/** `flags` are further words for curl, such as `["-o", "file.png"]`. */
export function curl(path, { fields = {}, flags = [] }) {
  const lines = [
    `curl -sS ${quoted(location.origin + path)}`,
    key.get() && '-H "Authorization: Bearer $SALIQ_API_KEY"',
    flags.map(quoted).join(" "),
    ...partsOf(fields).map(part),
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

/** A File stands for its path. */
function literal(value) {
  if (value instanceof File) return literal(value.name);
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, each]) => `${literal(name)}: ${literal(each)}`).join(", ")}}`;
}

/** Returns a program that calls a method of `saliq.Client`, which reads SALIQ_API_KEY itself. */
export function python(call, keywords) {
  const given = Object.entries(keywords).filter(([, value]) => value != null && value !== "");
  return [
    "import saliq",
    "",
    `client = saliq.Client(${literal(location.origin)})`,
    `${call}(`,
    ...given.map(([name, value]) => `    ${name}=${literal(value)},`),
    ")",
  ].join("\n");
}
