// Figures as people read them.

const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base - 0.5 && unit < units.length - 1; unit++) value /= base;
  return `${significant.format(value)} ${units[unit]}`.trim();
}

export const duration = (us) => scaled(us, 1000, ["µs", "ms", "s"]);
export const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
export const amount = (value) => scaled(value, 1000, ["", "k", "M", "G"]);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const facts = (...parts) => parts.filter(Boolean).join(" · ");
export const shape = (axes) => (axes ? `[${axes.join(", ")}]` : "any shape");
export const signature = (tensor) => `${tensor.datatype} ${shape(tensor.shape)}`;
