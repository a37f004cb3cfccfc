// A model's rate and latency, from the growth of the server's counters between polls.
import { $ } from "./dom.js";
import { amount, duration, facts } from "./format.js";

/** The charts' size, as in their viewBox. */
const POINTS = 30, HEIGHT = 20;

let previous;
let points = [];

export function restartTraffic() {
  previous = undefined;
  points = [];
}

/** A bar for each value, the newest at the right. */
function chart(id, values) {
  const top = Math.max(...values.filter(Boolean));
  const bars = values.map((value, i) =>
    value ? `M${POINTS - values.length + i} ${HEIGHT}v${((-HEIGHT * value) / top).toFixed(2)}h0.7V${HEIGHT}z` : "",
  );
  $(id).setAttribute("d", bars.join(""));
}

/** Takes a model's `inference_stats`. */
export function showTraffic({ success, fail }) {
  const now = { ...success, ms: performance.now() };
  // Counters start again with the server.
  if (previous && now.count >= previous.count) {
    const count = now.count - previous.count;
    const point = { rate: (1000 * count) / (now.ms - previous.ms), us: (now.ns - previous.ns) / 1000 / count };
    points = [...points, point].slice(-POINTS);
  }
  previous = now;
  const busy = points.findLast((point) => point.rate);
  $("rate").textContent = points.length ? amount(+points.at(-1).rate.toFixed(1)) : "–";
  $("latency").textContent = busy ? duration(busy.us) : "–";
  $("totals").textContent = facts(`${amount(success.count)} answered`, `${amount(fail.count)} failed`);
  chart("rates", points.map((point) => point.rate));
  chart("latencies", points.map((point) => point.us));
}
