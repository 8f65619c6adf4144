// Draws what a chart has in sight.

const BOX_INK = "#14202e";
const MARK_COLOUR = "#f25fd0";
const MARK_WIDTH = 3;
const DIMMED = 0.28;

class Painter {
  constructor(chart) {
    const {width, height} = chart.scroller;
    Object.assign(chart.canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    Object.assign(chart.canvas.style, {width: `${width}px`, height: `${height}px`});
    const pen = chart.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px ui-monospace, monospace";
    pen.textBaseline = "middle";
    const style = getComputedStyle(document.documentElement);
    const names = ["paper", "panel", "line", "ink", "faint", "bar", "match"];
    const theme = Object.fromEntries(names.map(name => [name, style.getPropertyValue(`--${name}`)]));
    Object.assign(this, {chart, pen, theme, width, height, edge: width - CHART_MARGIN, scale: chart.scale});
    this.letter = pen.measureText("m").width;
    // To mark a thread or a process is to ask for what is in it.
    this.isDimmed = chart.lanes.marked.some(span => (chart.tree.functionOf(span)?.kind ?? "label") !== "label");
  }

  paint() {
    const {chart} = this;
    const ticks = chart.isTimeline ? this.findTicks() : [];
    for (const {x} of ticks)
      this.fill(this.theme.line, x, 0, 1, this.height);
    const ends = [chart.rowAt(0), chart.rowAt(this.height)];
    for (let row = Math.max(Math.min(...ends), 0); row <= Math.max(...ends) && row < chart.lanes.rowCount; row++)
      this.paintRow(row);
    if (chart.isTimeline)
      this.paintTop(ticks);
    if (chart.selection)
      this.paintSelection(chart.selection);
    this.paintRuler();
  }

  colourOf(span) {
    return this.chart.recording.colourOf?.(span) ?? this.chart.tree.functionOf(span)?.colour ?? PLAIN_COLOUR;
  }

  fill(colour, x, y, width, height = CHART_ROW - 1) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  write(text, colour, x, y, width) {
    const room = Math.floor((width - 6) / this.letter + 0.01);
    if (room >= Math.min(3, text.length)) {
      this.pen.fillStyle = colour;
      this.pen.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, y + CHART_ROW / 2, width - 6);
    }
  }

  xOf(position) { return clamp(CHART_MARGIN + (position - this.chart.from) * this.scale, CHART_MARGIN, this.edge); }

  // Visits at most one span for each pixel, so the cost does not grow with their number.
  eachBox(track, visit) {
    const {tree, lanes, from, to} = this.chart;
    for (let place = lanes.seek(track, from); place < track.length && tree.start[track[place]] <= to;) {
      const span = track[place];
      const left = this.xOf(tree.start[span]);
      const width = this.xOf(tree.finish(span)) - left;
      if (width > 0 || !tree.length[span])
        visit(span, left, Math.max(width - (width > 3), 1));
      place = width >= 1 ? place + 1 : lanes.seek(track, from + (left + 1 - CHART_MARGIN) / this.scale, place + 1);
    }
  }

  paintRow(row) {
    const {lanes, recording} = this.chart;
    const lane = lanes.laneAt(row);
    const y = this.chart.yOf(row);
    if (row === lane.row && this.chart.isTimeline)
      return this.paintBand(lane, y);
    const {isDimmed} = this;
    this.eachBox(lane.tracks[row - lane.row], (span, x, width) => {
      this.pen.globalAlpha = isDimmed ? DIMMED : 1;
      this.fill(this.colourOf(span), x, y, width);
      this.pen.globalAlpha = 1;
      if (width > 12)
        this.write(recording.label(span), isDimmed ? this.theme.ink : BOX_INK, x, y, width);
    });
    this.eachBox(lane.marks[row - lane.row] ?? [], (span, x, width) => {
      this.fill(MARK_COLOUR, x, y, Math.max(width, MARK_WIDTH));
      this.write(recording.label(span), BOX_INK, x, y, width);
    });
  }

  // A thread's row is as wide as the chart, so that its name has room, and is shaded where the thread is in a call.
  paintBand(lane, y) {
    const {lanes, recording} = this.chart;
    const width = this.edge - CHART_MARGIN;
    this.fill(lane.isMarked ? this.theme.match : this.theme.panel, CHART_MARGIN, y, width);
    this.eachBox(lane.tracks[1], (span, x, width) => this.fill(this.theme.bar, x, y + (lane.isMarked ? 13 : 0), width,
      lane.isMarked ? 4 : CHART_ROW - 1));
    this.eachBox(lane.marks[0] ?? [], (span, x, width) =>
      this.fill(MARK_COLOUR, x, y + 11, Math.max(width, MARK_WIDTH), 6));
    const text = `${lanes.isOpen(lane) ? "▾" : "▸"} ${recording.heading(lane.head)}`;
    this.write(text, this.theme.ink, CHART_MARGIN, y, width);
  }

  // The axis, and below it the row of the thread that is being scrolled through.
  paintTop(ticks) {
    const pinned = this.chart.pinnedLane;
    this.fill(this.theme.paper, 0, 0, this.width, AXIS_HEIGHT + (pinned ? CHART_ROW : 0));
    if (pinned)
      this.paintBand(pinned, AXIS_HEIGHT);
    for (const {x, text} of ticks) {
      this.fill(this.theme.line, x, 5, 1, AXIS_HEIGHT - 5);
      if (x + 7 + text.length * this.letter < this.width)
        this.write(text, this.theme.faint, x + 1, 3, this.width);
    }
  }

  findTicks() {
    const {from, to} = this.chart;
    const rough = Math.max(120 / this.scale, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find(multiple => multiple * power >= rough);
    const units = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
    const [unit, size] = units.find(([, size]) => size <= to && size <= step * 1000);
    const ticks = [];
    for (let tick = Math.ceil(from / step) * step; tick <= to; tick += step)
      ticks.push({x: Math.round(this.xOf(tick)), text: `${grouped(tick / size)} ${unit}`});
    return ticks;
  }

  // However short it is, it has an outline and its whole name.
  paintSelection({span, last, times}) {
    const {chart, pen, theme} = this;
    const {tree, recording} = chart;
    const isBand = chart.isTimeline && !tree.depth[span];
    const y = chart.yOf(chart.lanes.rowOf(span));
    const isCovered = chart.isTimeline && y < AXIS_HEIGHT + (chart.pinnedLane ? CHART_ROW : 0);
    if (isCovered || (!isBand && (tree.start[span] > chart.to || tree.finish(last) < chart.from)))
      return;
    const left = isBand ? CHART_MARGIN : this.xOf(tree.start[span]);
    const width = Math.max((isBand ? this.edge : this.xOf(tree.finish(last))) - left, 4);
    const text = recording.label(span) + (times > 1 ? ` ×${grouped(times)}` : "");
    if (!isBand && times === 1)
      this.fill(chart.lanes.isMarked(span) ? MARK_COLOUR : this.colourOf(span), left, y, width);
    pen.strokeStyle = theme.ink;
    pen.lineWidth = 2;
    pen.strokeRect(left, y, width, CHART_ROW - 1);
    const textWidth = Math.min(pen.measureText(text).width, this.edge - CHART_MARGIN - 16);
    if (!isBand && times === 1 && textWidth + 6 <= width)
      this.paintName(text, BOX_INK, left, y, textWidth);
    else if (!isBand)
      this.paintFlag(text, textWidth, left, width, y);
  }

  paintName(text, colour, x, y, textWidth) {
    this.write(text, colour, x, y, textWidth < this.pen.measureText(text).width ? textWidth + 6 : this.width);
  }

  // Beside the box, on whichever side has room; failing that, over its end.
  paintFlag(text, textWidth, left, boxWidth, y) {
    const width = textWidth + 8;
    const places = [left + boxWidth + 2, left - 2 - width];
    const x = places.find(x => x >= 0 && x + width <= this.edge) ?? this.edge - width;
    this.fill(this.theme.ink, x, y, width);
    this.paintName(text, this.theme.paper, x + 1, y, textWidth);
  }

  // Beside the scroll bar: where in the whole height the marks are.
  paintRuler() {
    const {chart} = this;
    const {extent, offset, slack} = chart.scroller;
    const places = new Set(slack ? chart.lanes.markedRows.map(row =>
      Math.floor((chart.yOf(row) + offset) / extent * this.height)) : []);
    for (const y of places)
      this.fill(MARK_COLOUR, this.width - 8, y, 7, 2);
  }
}
