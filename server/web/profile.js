// The per-layer profile, as a sortable table of bars.
import { profilePath, request } from "./api.js";
import { $, bar, element, option, swatch } from "./dom.js";
import { amount, counted, duration, facts, percent, shape, size } from "./format.js";

const LARGEST_FIRST = ["time_us", "macs"];
const collator = new Intl.Collator("en", { numeric: true });
const sortButtons = $("layers").querySelectorAll("th button");

let model;
let requestProfile;
let layers = [];
let order = { key: "time_us", descending: true };

function details(layer) {
  return [
    layer.name,
    ...(layer.fused || []).map((name) => `+ ${name}`),
    facts(layer.type, layer.backend, layer.kernel),
    `${layer.inputs.map(shape).join(", ")} → ${layer.outputs.map(shape).join(", ")}`,
  ].join("\n");
}

function row(layer, longest) {
  const cell = (className, content) => element("td", { className }, content);
  const name = element("summary", { className: "clipped" }, element("bdi", {}, layer.name));
  const made = element(
    "tr",
    {},
    cell("step", layer.step),
    cell("name", element("details", {}, name, element("code", {}, details(layer)))),
    cell("type wide clipped", layer.type),
    cell("backend wide", layer.backend),
    cell("macs wide", layer.macs ? amount(layer.macs) : ""),
    cell("time", element("div", {}, bar(layer.time_us / longest), duration(layer.time_us))),
  );
  made.dataset.backend = layer.backend;
  return made;
}

function showLayers() {
  const { key, descending } = order;
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  layers.sort((a, b) => (descending ? -1 : 1) * compare(a[key], b[key]) || a.step - b.step);
  const longest = layers.reduce((most, layer) => Math.max(most, layer.time_us), Number.MIN_VALUE);
  $("layers").querySelector("tbody").replaceChildren(...layers.map((layer) => row(layer, longest)));
  $("layers").hidden = !layers.length;
  for (const button of sortButtons)
    button.parentElement.ariaSort = button.value !== key ? null : descending ? "descending" : "ascending";
}

function showBackends() {
  const times = new Map();
  for (const { backend, time_us: time } of layers) times.set(backend, (times.get(backend) || 0) + time);
  const total = [...times.values()].reduce((a, b) => a + b, Number.MIN_VALUE);
  const entries = [...times].map(([backend, time]) => {
    const entry = element("li", {}, swatch(), `${backend} ${percent(time / total)}`);
    entry.dataset.backend = backend;
    return entry;
  });
  $("backends").replaceChildren(...entries);
}

function summary(profile) {
  if (!profile.runs) return "Run the model to see where its time goes.";
  return facts(
    `${duration(profile.total_us)} in ${counted(profile.layers.length, "step")}`,
    profile.runs > 1 && `mean of ${counted(profile.runs, "run")}`,
    `${size(profile.weight_bytes)} weights`,
    `${size(profile.arena_bytes)} arena`,
  );
}

function show(profile, remark = summary(profile)) {
  layers = profile.layers.map((layer, i) => ({ ...layer, step: i + 1 }));
  $("profile-facts").textContent = remark;
  showBackends();
  showLayers();
}

async function showMeanProfile() {
  const asked = model;
  const isWanted = () => asked === model && option("scopes", "all").checked;
  try {
    const profile = await request(profilePath(asked));
    if (isWanted()) show(profile);
  } catch (error) {
    if (isWanted()) show({ layers: [] }, error.message);
  }
}

export function showRequestProfile(profile) {
  requestProfile = profile;
  Object.assign(option("scopes", "last"), { disabled: false, checked: true });
  show(profile);
}

export function startProfile(chosen) {
  model = chosen;
  option("scopes", "last").disabled = true;
  option("scopes", "all").checked = true;
  show({ layers: [] }, "Loading…");
  showMeanProfile();
}

option("scopes", "last").addEventListener("click", () => show(requestProfile));
option("scopes", "all").addEventListener("click", showMeanProfile);
for (const button of sortButtons) {
  button.addEventListener("click", () => {
    const key = button.value;
    order = { key, descending: key === order.key ? !order.descending : LARGEST_FIRST.includes(key) };
    showLayers();
  });
}
