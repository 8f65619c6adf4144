// What both pages share: the data, its wording, colours, search and a list of any length.
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const functions = data.functions.map(([name, module, kind, self, total, calls], index) =>
  ({index, name, module, kind, self, total, calls, matches: false}));

// Names are not trusted. They reach the document only here and through textContent, as text.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function duration(nanoseconds) {
  const units = ["ns", "µs", "ms", "s"];
  let unit = 0;
  for (; nanoseconds >= 999.5 && unit < 3; unit++)
    nanoseconds /= 1000;
  return `${nanoseconds.toFixed(unit ? (nanoseconds < 99.95) + (nanoseconds < 9.995) : 0)} ${units[unit]}`;
}

const grouped = number => number.toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const isTime = data.unit === "nanoseconds";
const weight = isTime ? duration : grouped;
const weightWithUnit = amount => isTime ? duration(amount) : `${grouped(amount)} ${data.unit}`;
const percent = (part, whole = data.total) => `${(100 * part / (whole || 1)).toFixed(1)}%`;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function swatch(colour) {
  const made = element("i", "");
  made.style.background = colour;
  return made;
}

function shareBar(fraction) {
  const bar = element("span", "");
  bar.style.width = `${100 * Math.min(fraction, 1)}%`;
  return element("span", "share", bar);
}

// Each module has a hue, and its functions differ a little in lightness. The kernel always has the same.
function chooseColours(hues, kernelHue) {
  const weights = new Map();
  for (const one of functions.filter(one => one.module && (one.total || one.calls)))
    weights.set(one.module, (weights.get(one.module) || 0) + one.self);
  const modules = [...weights.keys()].sort((first, second) => weights.get(second) - weights.get(first));
  const inKernel = new Set(functions.filter(one => one.kind !== "user").map(one => one.module));
  const hueOf = new Map();
  let used = 0;
  for (const module of modules)
    hueOf.set(module, inKernel.has(module) ? kernelHue : hues[used++ % hues.length]);
  for (const one of functions) {
    const lightness = 70 + one.index * 7 % 11;
    one.colour = hueOf.has(one.module) ? `hsl(${hueOf.get(one.module)} 72% ${lightness}%)` : "#c9d1db";
  }
  for (const module of modules.slice(0, 12))
    byId("legend").append(element("span", "", swatch(`hsl(${hueOf.get(module)} 72% 70%)`), module));
}

function describePage(summary) {
  document.title = byId("title").textContent = data.title;
  byId("summary").textContent = summary.join(" · ");
  byId("losses").textContent = data.losses ? `Incomplete: ${grouped(data.losses)} drops and errors` : "";
}

// Marks the functions that match, then calls `changed`. Enter calls `stepped`, with -1 under Shift.
const search = {
  isOn: false,
  start(changed, stepped) {
    const box = byId("search");
    box.addEventListener("input", () => {
      const wanted = box.value.trim().toLowerCase();
      search.isOn = wanted !== "";
      for (const one of functions)
        one.matches = search.isOn && `${one.module}\`${one.name}`.toLowerCase().includes(wanted);
      changed();
    });
    box.addEventListener("keydown", event => event.key === "Enter" && stepped(event.shiftKey ? -1 : 1));
    document.addEventListener("keydown", event => {
      if (event.key === "/" && event.target !== box) {
        event.preventDefault();
        box.select();
      }
    });
  },
};

const LIST_ROW = 21;
const TALLEST_LIST = 8e6;

// Only the rows in sight exist. Browsers limit an element's height, so in a long list a pixel stands for more.
class List {
  constructor(makeRow) {
    this.makeRow = makeRow;
    this.count = 0;
    this.box = byId("list");
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  get inSight() { return Math.max(1, Math.floor(this.box.clientHeight / LIST_ROW)); }
  get hidden() { return Math.max(0, this.count - this.inSight); }
  get step() { return Math.min(LIST_ROW, TALLEST_LIST / (this.hidden || 1)); }
  get first() { return Math.min(this.hidden, Math.round(this.box.scrollTop / this.step)); }

  setCount(count) {
    const first = this.first;
    this.count = count;
    this.fit();
    this.box.scrollTop = first * this.step;
    this.draw();
  }

  reveal(row) {
    const first = this.first;
    const isNext = row === first - 1 || row === first + this.inSight;
    if (isNext)
      this.box.scrollTop = (first + (row < first ? -1 : 1)) * this.step;
    else if (row < first || row > first + this.inSight)
      this.box.scrollTop = (row - Math.floor(this.inSight / 3)) * this.step;
    this.draw();
  }

  fit() {
    byId("rows").style.height = `${this.box.clientHeight}px`;
    this.box.firstChild.style.height = `${this.box.clientHeight + this.hidden * this.step}px`;
  }

  draw() {
    this.fit();
    const rows = [];
    for (let row = this.first, end = Math.min(this.count, row + this.inSight + 1); row < end; row++)
      rows.push(this.makeRow(row));
    byId("rows").replaceChildren(...rows);
  }
}
