// The browser's camera, as a series of JPEG files.
import { $, element } from "./dom.js";

const QUALITY = 0.9;

let stream;
/** Counts the starts and stops, so that a camera which opens after it was stopped is closed again. */
let turn = 0;

export const isFilming = () => $("camera").ariaPressed === "true";

export function stopCamera() {
  turn++;
  if (stream) stream.getTracks().forEach((track) => track.stop());
  stream = undefined;
  $("camera").ariaPressed = "false";
}

async function frameOf(video) {
  const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", QUALITY));
  return new File([blob], "camera.jpg");
}

/** Passes frames on, each once the last is dealt with, until `onFrame` gives false or the camera is stopped. */
export async function startCamera(onFrame) {
  if (!navigator.mediaDevices) throw new Error("Browsers lend the camera only to pages under HTTPS or on localhost.");
  const own = ++turn;
  $("camera").ariaPressed = "true";
  try {
    const opened = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    if (own !== turn) return opened.getTracks().forEach((track) => track.stop());
    stream = opened;
    const video = element("video", { srcObject: stream, muted: true, playsInline: true });
    await video.play();
    for (let goesOn = true; goesOn && own === turn && stream.active; ) {
      const frame = await frameOf(video);
      goesOn = own === turn && (await onFrame(frame));
      // No frame comes while the page is hidden.
      await new Promise(requestAnimationFrame);
    }
  } catch (error) {
    throw new Error(`The camera cannot be used: ${error.message}`);
  } finally {
    if (own === turn) stopCamera();
  }
}
