// The recording as html.c wrote it, and its functions. No string in it is trusted.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

// A label is no code, but stands in stacks as if it were: a process, say. Nor is the mark of a stack that was cut.
const functions = data.functions.map(([name, module, kind, self, total, calls, pid, ...sources], index) => ({
  index, name, module, kind, self, total, calls, pid,
  sources: sources.sort(),
  isCut: kind !== "label" && !module && /^\[(cut short|truncated)/.test(name),
}));

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sumOf = (items, amountOf) => items.reduce((sum, item) => sum + amountOf(item), 0);

// The first of `count` places at which `isPast` holds, or `count`. Once it holds, it must hold from there on.
function firstPlace(count, isPast, low = 0) {
  for (let high = count; low < high;) {
    const middle = (low + high) >>> 1;
    if (isPast(middle))
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

// The first item that has the greatest amount; undefined if there is none.
function greatest(items, amountOf) {
  let best;
  for (const item of items)
    if (best === undefined || amountOf(item) > amountOf(best))
      best = item;
  return best;
}
