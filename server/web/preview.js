// The picture as the model saw it, and where each part of its preprocessing came from.
import { $, element } from "./dom.js";

const ORIGINS = {
  request: "this request",
  settings: "the settings",
  metadata: "the model's metadata",
  decoder: "the decoder's family",
  graph: "the model's graph",
  default: "the default",
};

function written(value) {
  if (!Array.isArray(value)) return String(value);
  const numbers = value.map((number) => +number.toPrecision(6));
  return new Set(numbers).size === 1 ? String(numbers[0]) : numbers.join(", ");
}

function part([key, { value, from }]) {
  const setting = element("code", {}, `${key} = ${written(value)}`);
  return element("li", {}, setting, element("span", { className: "quiet" }, ORIGINS[from]));
}

/** `preview` is that of an answer, or undefined. */
export function showPreview(preview) {
  $("preview").hidden = !preview;
  if (!preview) return;
  $("seen").src = `data:image/png;base64,${preview.png}`;
  $("parts").replaceChildren(...Object.entries(preview.preprocessing).map(part));
}
