const UNKNOWN = "–";
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const orUnknown = (format) => (value) => (value == null ? UNKNOWN : format(value));

/** JSON gives a number that is not finite as a string, which is shown as it is. */
export const amount = orUnknown((value) => (typeof value === "string" ? value : short.format(value)));

export const exact = orUnknown((value) => value.toLocaleString("en", { maximumFractionDigits: 6 }));

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const percent = (share) => `${Math.round(share * 100)}%`;

export const duration = orUnknown((seconds) => {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
  const [name, size] = units.find((unit) => Number(seconds.toPrecision(3)) >= unit[1]) ?? ["ns", 1e-9];
  return seconds === 0 ? "0" : `${short.format(seconds / size)} ${name}`;
});

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${Number((count / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

export const instant = orUnknown((time) =>
  Math.abs(time) > 8e15 ? "end of time" : new Date(time).toISOString().replace(/T|\.\d+Z/g, " ") + "UTC");
