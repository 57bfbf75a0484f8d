// A request as a line for a POSIX shell.

import { key } from "./api.js";

const quoted = (word) => (/^[\w@=./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// After -F, curl gives a meaning to @ < ; , and quotes. After --form-string it gives none.
function part([name, value]) {
  if (!(value instanceof File)) {
    return `${/^[\w .-]*$/.test(value) ? "-F" : "--form-string"} ${quoted(`${name}=${value}`)}`;
  }
  const plain = /^\w[\w.-]*$/.test(value.name);
  const file = plain ? value.name : `"./${value.name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${quoted(`${name}=@${file}`)}`;
}

export function curl(path, fields = []) {
  return [
    "curl -sS",
    ...(key.get() ? ['-H "Authorization: Bearer $SALIQ_API_KEY"'] : []),
    ...(path === "/v1/explanations" ? ["-H 'Prefer: wait=300'"] : []),
    ...fields.map(part),
    quoted(location.origin + path),
  ].join(" ");
}

export function showCurl(lines) {
  document.querySelector("#curl").hidden = !lines.length;
  document.querySelector("#curl pre").textContent = lines.join("\n\n");
}
