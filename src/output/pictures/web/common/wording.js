// Figures as words.

function duration(nanoseconds) {
  const units = ["ns", "µs", "ms", "s"];
  let unit = 0;
  for (; nanoseconds >= 999.5 && unit < 3; unit++)
    nanoseconds /= 1000;
  return `${nanoseconds.toFixed(unit ? (nanoseconds < 99.95) + (nanoseconds < 9.995) : 0)} ${units[unit]}`;
}

const grouped = new Intl.NumberFormat("en").format;
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

const isTime = data.unit === "nanoseconds";
const weight = isTime ? duration : grouped;
const weightWithUnit = amount => isTime ? duration(amount) : `${grouped(amount)} ${data.unit}`;

function percent(part) {
  const share = 100 * part / (data.total || 1);
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

const weightAndShare = amount => `${weightWithUnit(amount)} (${percent(amount)})`;

// What a function costs in the whole recording.
function costInWords(routine) {
  const calls = data.hasCalls && routine.kind !== "label" ? `${counted(routine.calls, "call")}, ` : "";
  return `Everywhere: ${calls}total ${weightAndShare(routine.total)}, self ${weightAndShare(routine.self)}`;
}
