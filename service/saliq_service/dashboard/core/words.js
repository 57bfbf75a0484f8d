// How numbers, times and explanations are put into words, for each task.

/** A share that is not all or nothing is never rounded to either. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "under 0.1%";
  return share > 0.999 && share < 1 ? "over 99.9%" : `${(100 * share).toFixed(1)}%`;
}

export const figure = (value, digits = 2) =>
  value.toLocaleString("en", { maximumSignificantDigits: digits }).replace("-", "−");

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const capitalised = (words) => words.charAt(0).toUpperCase() + words.slice(1);

/** The year is left out if it is this one. */
export function when(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

export const className = ({ label, index }) => label || `class ${index}`;

// A gate may withhold any number.
const withChance = (each) => className(each) + (each.probability == null ? "" : ` (${percent(each.probability)})`);
const inBrackets = (name, number, digits = 3) => (number == null ? "" : ` (${name} ${figure(number, digits)})`);

export const withScore = (detection) => className(detection) + inBrackets("score", detection.score);

export const isExplained = ({ box, index, label }, result) =>
  String(box) === String(result.box) && index === result.target.index && label === result.target.label;

export const isGoing = ({ status }) => status === "queued" || status === "running";

export const imageName = ({ name, id }) => name ?? `Unnamed ${id.slice(0, 8)}`;

/** Says what an explanation is of, as far as that is known yet. */
function subject({ result, request, status }) {
  if (request.compare_to) return "Similarity to the second image";
  if (result?.task === "embedding") return "Similarity to the image itself";
  if (result?.task === "regression") return result.target.label || `output ${result.target.index}`;
  if (result) return className(result.target);
  if (request.target === null) return isGoing({ status }) ? "The model's answer" : "No result";
  return /^\d+$/.test(request.target) ? `class ${request.target}` : request.target;
}

/** Gives the subject with its number. */
export function title(explanation) {
  const { result } = explanation, name = subject(explanation);
  if (!result) return name;
  switch (result.task) {
    case "regression":
      return name + inBrackets("value", result.value, 6);
    case "embedding":
      return name + inBrackets("cosine", result.similarity);
    case "segmentation":
      return name + inBrackets("mean score", result.score);
    case "detection": {
      const found = result.detections.some((each) => isExplained(each, result));
      return name + (found ? inBrackets("score", result.score) : " (not detected)");
    }
    default:
      return withChance(result.target) + (result.contrast ? ` against ${withChance(result.contrast)}` : "");
  }
}
