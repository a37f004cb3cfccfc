// For a model that does not tell how its pixels are scaled: its answer under each preset, side by side.
import { rows } from "./answer.js";
import { inferPath, request } from "./api.js";
import { $, element } from "./dom.js";

const FINDINGS_SHOWN = 3;
const PRESETS = {
  imagenet: "torchvision and timm",
  signed: "−1 to 1: MobileNets",
  unit: "0 to 1: most others",
  raw: "0 to 255: Keras",
};

export const needsPreset = (model) => Boolean(model.preprocessing) && model.preprocessing.mean.from === null;

function card(preset, onChoice) {
  const choose = element("button", { onclick: () => onChoice(preset) }, "Show in full");
  const line = element("code", { className: "values" }, `preprocess = ${preset}`);
  const about = element("p", { className: "quiet" }, PRESETS[preset]);
  return element("li", { className: "preset" }, line, about, element("ul", {}), choose);
}

async function fill(list, path, options) {
  try {
    const found = rows(await request(path, options)).slice(0, FINDINGS_SHOWN);
    list.replaceChildren(...(found.length ? found : [element("li", { className: "quiet" }, "Nothing was found.")]));
  } catch (error) {
    list.replaceChildren(element("li", { className: "notice" }, error.message));
  }
}

export function hidePresets() {
  $("presets").hidden = true;
}

/** One at a time, so that a small gateway holds one copy of the picture. */
export async function showPresets(model, picture, signal, onChoice) {
  const cards = Object.keys(PRESETS).map((preset) => [preset, card(preset, onChoice)]);
  $("presets").hidden = false;
  $("preset-list").replaceChildren(...cards.map(([, made]) => made));
  for (const [preprocess, made] of cards) {
    const path = inferPath(model, { preprocess, top: FINDINGS_SHOWN });
    if (!signal.aborted) await fill(made.querySelector("ul"), path, { method: "POST", body: picture, signal });
  }
}
