// Figures and codes as people read them, in the same terms as cainctl.

export const unlimited = Number.MAX_SAFE_INTEGER;

export const count = (n) => n.toLocaleString("en-US");
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (bp) => `${bp / 100}%`;
export const words = (code) => code.toLowerCase().replaceAll("_", " ");
export const sentence = (code) => words(code).replace(/^./, (first) => first.toUpperCase());
export const shortDigest = (digest) => digest.replace("sha256:", "").slice(0, 12);
export const budgetName = (name) => name.replace(/^max_|_micros$|_ms$/g, "").replaceAll("_", " ");

function scaled(n, units) {
  const [size, name] = units.find(([size]) => n >= size) ?? units.at(-1);
  return count(Math.floor((n * 10) / size) / 10) + name;
}

export const duration = (ms) => (ms ? scaled(ms, [[864e5, "d"], [36e5, "h"], [6e4, "m"], [1e3, "s"], [1, "ms"]]) : "0s");

export function amount(name, n) {
  if (n === unlimited) return "unlimited";
  if (name === "autonomy") return `${count(n)} bp`;
  if (name.endsWith("_micros")) return "$" + (n / 1e6).toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 6 });
  if (name.endsWith("_ms")) return duration(n);
  if (name.includes("bytes_")) return scaled(n, [[1e9, " GB"], [1e6, " MB"], [1e3, " kB"], [1, " B"]]);
  return count(n);
}

const farFuture = Date.UTC(3000, 0);

export const dateTime = (ms) => (ms > farFuture ? "never" : new Date(ms).toISOString().slice(0, 19).replace("T", " ") + " UTC");

// clock leaves out today's date.
export function clock(ms) {
  const [date, time] = dateTime(ms).split(" ");
  return dateTime(Date.now()).startsWith(date) ? time : `${date} ${time}`;
}

export function relative(ms) {
  if (ms > farFuture) return "never";
  const left = ms - Date.now();
  const span = Math.abs(left) < 6e4 ? "under a minute" : duration(Math.abs(left)).replace(/\.\d/, "");
  return left > 0 ? `in ${span}` : `${span} ago`;
}

// Sessions are about a person's own day, so their times are in the browser's zone.
export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;
export const localTime = (ms, timeStyle = "short") => new Date(ms).toLocaleTimeString("en-GB", { timeStyle });

export function localDay(ms) {
  const day = new Date(ms), today = new Date(), yesterday = new Date(today.getFullYear(), today.getMonth(), today.getDate() - 1);
  if (day.toDateString() === today.toDateString()) return "Today";
  if (day.toDateString() === yesterday.toDateString()) return "Yesterday";
  return day.toLocaleDateString("en-GB", { weekday: "short", day: "numeric", month: "short", year: day.getFullYear() === today.getFullYear() ? undefined : "numeric" });
}

export function length(ms) {
  const minutes = Math.round(ms / 6e4);
  if (ms < 6e4) return `${Math.round(ms / 1e3)}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}
