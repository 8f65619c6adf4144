// Runs in a page before its own scripts. It judges by what a user sees: the document, and what was drawn on the canvas.
"use strict";

window.watcher = (() => {
  let drawn = [];
  const pens = CanvasRenderingContext2D.prototype;
  const watch = (method, note) => {
    const original = pens[method];
    pens[method] = function (...values) {
      note(this, ...values);
      return original.apply(this, values);
    };
  };
  watch("scale", () => { drawn = []; });
  watch("fillRect", (pen, x, y, width, height) =>
    drawn.push({kind: "box", x, y, width, height, colour: pen.fillStyle}));
  watch("strokeRect", (pen, x, y, width, height) => drawn.push({kind: "outline", x, y, width, height}));
  watch("fillText", (pen, text, x, y) =>
    drawn.push({kind: "text", text, x, y, width: pen.measureText(text).width, colour: pen.fillStyle}));

  const one = selector => document.querySelector(selector);
  const isWithin = (inner, outer) => {
    const [part, whole] = [inner, outer].map(each => each.getBoundingClientRect());
    return part.left >= whole.left - 1 && part.right <= whole.right + 1 && part.top >= whole.top - 1 &&
      part.bottom <= whole.bottom + 1;
  };
  const isWhole = shown => shown.scrollWidth <= shown.clientWidth + 1 && isWithin(shown, document.documentElement);

  const isCovered = label => drawn.slice(drawn.indexOf(label)).some(box => box.kind === "box" && box.y < label.y &&
    box.y + box.height > label.y && box.x < label.x + label.width && box.x + box.width > label.x);

  function faultsOfRows(name) {
    const chosen = [...document.querySelectorAll("#rows .chosen")];
    const cramped = [...document.querySelectorAll("#rows .name")]
      .filter(shown => !isWhole(shown) || !isWithin(shown, shown.closest(".title")));
    return [
      chosen.length !== 1 && `${chosen.length} rows are chosen`,
      chosen[0] && !isWithin(chosen[0], one("#list")) && "its row is out of sight",
      chosen[0] && !name.startsWith(chosen[0].querySelector(".name").textContent) && "its row has another name",
      ...cramped.map(shown => `the row of ${shown.textContent} does not show that name`),
    ];
  }

  function faultsOfChart(name) {
    const {width, height} = one("canvas");
    const outline = drawn.find(each => each.kind === "outline");
    if (!outline || outline.y < 0 || outline.y + outline.height > height || outline.x < 0 || outline.x > width)
      return ["the chart does not show it"];
    const label = drawn.findLast(each => each.kind === "text" && each.y > outline.y &&
      each.y < outline.y + outline.height && each.text.includes(name));
    const isNamed = label && label.x >= 0 && label.x + label.width <= width && !isCovered(label);
    return [!isNamed && "the chart does not name it"];
  }

  function luminance(channels) {
    const [red, green, blue] = channels.map(channel => (channel / 255) ** 2.2);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  // Of a text and what lies just above its letters.
  function contrastOf({x, y, colour}) {
    const paper = getComputedStyle(document.body).backgroundColor.match(/\d+/g).map(Number);
    const pixel = one("canvas").getContext("2d").getImageData(x + 1, y - 7, 1, 1).data;
    const behind = [0, 1, 2].map(at => (pixel[at] * pixel[3] + paper[at] * (255 - pixel[3])) / 255);
    const ink = [1, 3, 5].map(at => parseInt(colour.slice(at, at + 2), 16));
    const [darker, lighter] = [luminance(behind), luminance(ink)].sort((first, second) => first - second);
    return (lighter + 0.05) / (darker + 0.05);
  }

  const texts = () => drawn.filter(each => each.kind === "text" && each.y > 7 && each.y < one("canvas").height);

  return {
    isWhole,
    texts,
    outline: () => drawn.find(each => each.kind === "outline"),
    marks: () => drawn.filter(each => each.kind === "box" && each.colour === "#f25fd0" && each.height > 2),
    leastContrast: () => Math.min(...texts().filter(label => !isCovered(label)).map(contrastOf)),
    isOnTop(shown) {
      const {left, right, top, bottom} = shown.getBoundingClientRect();
      const corners = [left + 1, right - 1].flatMap(x => [top + 1, bottom - 1].map(y => [x, y]));
      return isWhole(shown) && corners.every(corner => shown.contains(document.elementFromPoint(...corner)));
    },
    // What is selected, and what is amiss with how it is shown.
    look() {
      const name = one("#selected .name")?.textContent;
      const faults = name === undefined ? [] : [...faultsOfRows(name), ...faultsOfChart(name)];
      return {name: name ?? null, faults: faults.filter(Boolean)};
    },
  };
})();
