// A tree of spans, and its drawing as nested boxes: a timeline or a flame graph.

// Spans lie depth first, in parallel arrays. `routine` is -1 for one that stands for no function, such as a thread.
class Tree {
  constructor(count) {
    this.count = count;
    this.routine = new Int32Array(count);
    this.depth = new Int32Array(count);
    this.start = new Float64Array(count);
    this.length = new Float64Array(count);
    this.parent = new Int32Array(count);
    this.end = new Int32Array(count); // the first span that is not inside this one
    this.self = new Float64Array(count);
  }

  // Call it once the depths and lengths are set.
  link() {
    const open = [];
    this.self.set(this.length);
    for (let span = 0; span < this.count; span++) {
      while (open.length > this.depth[span])
        this.end[open.pop()] = span;
      this.parent[span] = open.length ? open[open.length - 1] : -1;
      if (open.length)
        this.self[this.parent[span]] -= this.length[span];
      open.push(span);
    }
    for (const span of open)
      this.end[span] = this.count;
  }

  matches(span) { return this.routine[span] >= 0 && functions[this.routine[span]].matches; }

  // The spans that match, and their length with nothing counted twice.
  findMatches() {
    const spans = [];
    let length = 0;
    for (let span = 0, covered = 0; span < this.count; span++) {
      if (!this.matches(span))
        continue;
      spans.push(span);
      if (span >= covered) {
        length += this.length[span];
        covered = this.end[span];
      }
    }
    return {spans, length};
  }
}

const CHART_ROW = 18;
const CHART_MARGIN = 16;

class Chart {
  // `options` has label(span), describe(span), chosen(span), viewed(from, to), and either `hasAxis` or `rises`.
  constructor(tree, options) {
    Object.assign(this, options, {tree, box: byId("chart"), selected: -1, whole: 1, tracks: []});
    this.canvas = this.box.querySelector("canvas");
    this.top = this.hasAxis ? 24 : 8;
    for (let span = 0, base = 0; span < tree.count; span++) {
      if (tree.depth[span] === 0)
        base = this.tracks.length;
      while (this.tracks.length <= base + tree.depth[span])
        this.tracks.push([]);
      this.tracks[base + tree.depth[span]].push(span);
      this.whole = Math.max(this.whole, tree.start[span] + tree.length[span]);
    }
    this.box.firstChild.style.height = `${this.top + this.tracks.length * CHART_ROW + 8}px`;
    this.box.scrollTop = this.rises ? this.box.scrollHeight : 0;
    this.listen();
    this.zoom(0, this.whole);
  }

  get scale() { return (this.box.clientWidth - 2 * CHART_MARGIN) / (this.to - this.from); }
  xOf(position) { return CHART_MARGIN + (position - this.from) * this.scale; }
  positionOf(x) { return this.from + (x - CHART_MARGIN) / this.scale; }
  rowOf(track) { return this.rises ? this.tracks.length - 1 - track : track; }

  zoom(from, to) {
    const width = clamp(to - from, 1, this.whole);
    this.from = clamp(from, 0, this.whole - width);
    this.to = this.from + width;
    byId("view").textContent = this.viewed(this.from, this.to);
    this.draw();
  }

  zoomTo(span) { this.zoom(this.tree.start[span], this.tree.start[span] + this.tree.length[span]); }

  // The place in a track of the first span that ends after `position`.
  seek(track, position, low = 0) {
    for (let high = track.length; low < high;) {
      const middle = (low + high) >> 1;
      if (this.tree.start[track[middle]] + this.tree.length[track[middle]] > position)
        high = middle;
      else
        low = middle + 1;
    }
    return low;
  }

  spanAt(event) {
    const row = Math.floor((event.offsetY + this.box.scrollTop - this.top) / CHART_ROW);
    const track = this.tracks[this.rowOf(row)] ?? [];
    const span = track[this.seek(track, this.positionOf(event.offsetX))];
    return span !== undefined && this.xOf(this.tree.start[span]) <= event.offsetX + 1 ? span : -1;
  }

  listen() {
    const canvas = this.canvas;
    let drag = null;
    canvas.addEventListener("wheel", event => {
      if (event.shiftKey || (this.rises && !event.ctrlKey))
        return;
      event.preventDefault();
      const factor = Math.exp(event.deltaY * (event.deltaMode ? 0.1 : 0.003));
      const pivot = this.positionOf(event.offsetX);
      const shift = event.deltaX / this.scale;
      this.zoom(shift + pivot - (pivot - this.from) * factor, shift + pivot + (this.to - pivot) * factor);
    }, {passive: false});
    canvas.addEventListener("pointerdown", event => {
      drag = {x: event.clientX, from: this.from, hasMoved: false};
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", event => {
      this.showTip(event, drag ? -1 : this.spanAt(event));
      if (drag && (drag.hasMoved || Math.abs(event.clientX - drag.x) > 3)) {
        drag.hasMoved = true;
        const from = drag.from - (event.clientX - drag.x) / this.scale;
        this.zoom(from, from + this.to - this.from);
      }
    });
    canvas.addEventListener("pointerup", event => {
      if (drag && !drag.hasMoved && this.spanAt(event) >= 0)
        this.chosen(this.spanAt(event));
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => { drag = null; });
    canvas.addEventListener("pointerleave", event => this.showTip(event, -1));
    canvas.addEventListener("dblclick", event => {
      if (this.hasAxis && this.spanAt(event) >= 0)
        this.zoomTo(this.spanAt(event));
    });
    byId("reset").addEventListener("click", () => this.zoom(0, this.whole));
    document.addEventListener("keydown", event => event.key === "Escape" && this.zoom(0, this.whole));
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.box);
  }

  showTip(event, span) {
    const tip = byId("tip");
    tip.hidden = span < 0;
    if (tip.hidden)
      return;
    tip.textContent = this.describe(span);
    tip.style.left = "0";
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }

  draw() {
    const {clientWidth: width, clientHeight: height, scrollTop} = this.box;
    Object.assign(this.canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    Object.assign(this.canvas.style, {width: `${width}px`, height: `${height}px`});
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px ui-monospace, monospace";
    pen.textBaseline = "middle";
    this.letter = pen.measureText("m").width;
    this.tracks.forEach((track, index) => {
      const y = this.top + this.rowOf(index) * CHART_ROW - scrollTop;
      if (y > -CHART_ROW && y < height)
        this.drawLane(pen, track, y, width - CHART_MARGIN);
    });
    if (this.hasAxis)
      this.drawAxis(pen, width, height);
  }

  // At most one box is drawn for each pixel, so the cost does not grow with the number of spans.
  drawLane(pen, track, y, edge) {
    const {tree, scale, from} = this;
    for (let place = this.seek(track, from); place < track.length && tree.start[track[place]] < this.to;) {
      const span = track[place];
      const left = Math.max(CHART_MARGIN + (tree.start[span] - from) * scale, CHART_MARGIN);
      const right = Math.min(CHART_MARGIN + (tree.start[span] + tree.length[span] - from) * scale, edge);
      this.drawBox(pen, span, left, y, Math.max(right - left - (right - left > 3), 1));
      place = right - left >= 1 ? place + 1 : this.seek(track, from + (left + 1 - CHART_MARGIN) / scale, place + 1);
    }
  }

  drawBox(pen, span, x, y, width) {
    const matches = this.tree.matches(span);
    pen.globalAlpha = search.isOn && !matches ? 0.45 : 1;
    pen.fillStyle = matches ? "#f25fd0" : functions[this.tree.routine[span]]?.colour ?? "#c9d1db";
    pen.fillRect(x, y, width, CHART_ROW - 1);
    pen.globalAlpha = 1;
    pen.fillStyle = pen.strokeStyle = "#14202e";
    if (span === this.selected)
      pen.strokeRect(x + 0.5, y + 0.5, width - 1, CHART_ROW - 2);
    const room = Math.floor((width - 6) / this.letter);
    if (room >= 3) {
      const label = this.label(span);
      pen.fillText(label.length > room ? `${label.slice(0, room - 1)}…` : label, x + 3, y + CHART_ROW / 2);
    }
  }

  drawAxis(pen, width, height) {
    const rough = Math.max(110 / this.scale, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find(multiple => multiple * power >= rough);
    const units = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
    const [unit, size] = units.find(([, size]) => size <= this.to && size <= step * 1000);
    pen.clearRect(0, 0, width, this.top);
    pen.globalCompositeOperation = "destination-over";
    for (let tick = Math.ceil(this.from / step) * step; tick <= this.to; tick += step) {
      pen.fillStyle = "#8893a333";
      pen.fillRect(Math.round(this.xOf(tick)), 5, 1, height);
      pen.fillStyle = "#7a8798";
      const label = `${grouped(tick / size)} ${unit}`;
      if (this.xOf(tick) + 4 + label.length * this.letter < width)
        pen.fillText(label, this.xOf(tick) + 4, 12);
    }
  }
}
