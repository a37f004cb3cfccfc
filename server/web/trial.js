// Trying a model: takes a file or JSON from the user, sends it, and passes the answer on.
import { clearAnswer, showAnswer } from "./answer.js";
import { inferPath, request } from "./api.js";
import { showCommand } from "./curl.js";
import { $, element, notify, option } from "./dom.js";
import { showRequestProfile } from "./profile.js";
import { templateFor } from "./template.js";

const DIGITS_SAMPLES = ["7.png", "2-led.jpg", "4-drum.jpg", "5-dots.png"];

let model;
/** It stays when another model is chosen, so that models can be compared. */
let picture;
let running = new AbortController();

const wantsPicture = () => option("modes", "picture").checked;
const takesPicture = () => Boolean(model.picture_layout) && model.inputs.length === 1;

function reset(remark) {
  running.abort();
  running = new AbortController();
  $("result").ariaBusy = "false";
  notify("error", "");
  clearAnswer(remark);
}

async function send(body) {
  reset("Running…");
  showCommand(model, body);
  const { signal } = running;
  $("result").ariaBusy = "true";
  try {
    const [answer, hasPicture] = await Promise.all([
      request(`${inferPath(model)}&profile=1`, { method: "POST", body, signal }),
      body === picture && preview(signal),
    ]);
    if (signal.aborted) return;
    showAnswer(answer, hasPicture);
    showRequestProfile(answer.profile);
  } catch (error) {
    if (signal.aborted) return;
    clearAnswer("");
    notify("error", error.message);
  }
  $("result").ariaBusy = "false";
}

/** Whether the browser can show the picture. If it cannot, the server's answer says what is wrong. */
async function preview(signal) {
  const image = $("picture");
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
  const isShown = await image.decode().then(() => true, () => false);
  if (signal.aborted) return false;
  $("frame").hidden = !isShown;
  $("invitation").hidden = isShown;
  $("frame").style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  return isShown;
}

function setMode(mode) {
  option("modes", mode).checked = true;
  $("stage").hidden = $("samples").hidden = !wantsPicture();
  $("json").hidden = $("run").hidden = wantsPicture();
  $("file").accept = wantsPicture() ? "image/jpeg,image/png" : ".json,.npy";
  const hasSamples = wantsPicture() && $("samples").childElementCount;
  reset(hasSamples ? "Pick a sample, or bring a picture of one digit." : "The answer will show here.");
  showCommand(model, wantsPicture() ? new File([], "picture.jpg") : $("json").value);
}

function enter(mode) {
  setMode(mode);
  if (wantsPicture() && picture) send(picture);
}

function sendFile(file) {
  if (!file || $("trial").hidden || $("app").hidden) return;
  setMode(takesPicture() && !/\.(json|npy)$/i.test(file.name) ? "picture" : "json");
  if (wantsPicture()) picture = file;
  send(file);
}

function sampleButton(name) {
  const image = element("img", { src: `web/${name}`, alt: `Sample ${name}` });
  const onclick = () =>
    fetch(image.src)
      .then((response) => response.blob())
      .then((blob) => sendFile(new File([blob], name)), () => notify("error", "The server does not answer."));
  return element("button", { title: name, onclick }, image);
}

export function startTrial(chosen) {
  model = chosen;
  $("json").value = templateFor(model);
  $("json").placeholder = 'This input is large: choose a .npy or .json file, or paste {"inputs": [...]} here.';
  $("modes").hidden = !takesPicture();
  $("samples").replaceChildren(...(model.name === "digits" ? DIGITS_SAMPLES.map(sampleButton) : []));
  // The server would take a picture for any matrix, but a matrix is seldom meant for one.
  enter(takesPicture() && model.inputs[0].shape.length > 2 ? "picture" : "json");
}

$("modes").addEventListener("change", (event) => enter(event.target.value));
$("run").addEventListener("click", () => send($("json").value));
$("json").addEventListener("input", () => showCommand(model, $("json").value));
$("json").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("run").click();
});
$("choose").addEventListener("click", () => $("file").click());
$("stage").addEventListener("click", () => $("frame").hidden && $("file").click());
$("file").addEventListener("change", () => {
  sendFile($("file").files[0]);
  // So that choosing the same file again is a change.
  $("file").value = "";
});

document.addEventListener("paste", ({ target, clipboardData }) => {
  // A spreadsheet's cells come as text and as a picture.
  if (target !== $("json") || !clipboardData.getData("text")) sendFile(clipboardData.files[0]);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") sendFile(event.dataTransfer.files[0]);
  });
}
