// A tree as nested boxes, and which part of it is in sight. A timeline hangs from its axis, and a flame graph rises.

const CHART_ROW = 18;
const CHART_MARGIN = 16;
const CHART_PADDING = 6;
const AXIS_HEIGHT = 24;

class Chart {
  constructor(recording) {
    const {tree, isTimeline} = recording;
    Object.assign(this, {recording, tree, isTimeline, box: byId("chart"), lanes: new Lanes(tree), selection: null});
    this.canvas = this.box.querySelector("canvas");
    this.top = isTimeline ? AXIS_HEIGHT : CHART_PADDING;
    this.whole = tree.heads.reduce((whole, head) => Math.max(whole, tree.finish(head)), 1);
    byId("chart-frame").style.height = `min(${isTimeline ? 40 : 50}vh, ${this.extent}px)`;
    this.scroller = new Scroller(this.box, {scrolled: () => this.redraw(), resized: () => this.resized()});
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.scroller.setExtent(this.extent);
    this.zoom(0, this.whole);
  }

  get extent() { return this.top + this.lanes.rowCount * CHART_ROW + CHART_PADDING; }
  get scale() { return (this.scroller.width - 2 * CHART_MARGIN) / (this.to - this.from); }
  positionOf(x) { return this.from + (x - CHART_MARGIN) / this.scale; }

  // Between a row and its place from the top, both ways.
  flip(row) { return this.isTimeline ? row : this.lanes.rowCount - 1 - row; }
  yOf(row) { return this.top + this.flip(row) * CHART_ROW - this.scroller.offset; }
  rowAt(y) { return this.flip(Math.floor((y + this.scroller.offset - this.top) / CHART_ROW)); }

  // The lane whose first row has been scrolled away, and so is drawn under the axis; or undefined.
  get pinnedLane() {
    const lane = this.isTimeline ? this.lanes.laneAt(this.rowAt(AXIS_HEIGHT + CHART_ROW - 1)) : undefined;
    return lane && this.lanes.isOpen(lane) && this.yOf(lane.row) < AXIS_HEIGHT ? lane : undefined;
  }

  // -1 for none. A mark is drawn wider than a short span is, and is found as it is drawn.
  spanAt(x, y) {
    const row = this.rowAt(y);
    const lane = y >= this.top || !this.isTimeline ? this.lanes.laneAt(row) : undefined;
    if (this.pinnedLane && y >= AXIS_HEIGHT && y < AXIS_HEIGHT + CHART_ROW)
      return this.pinnedLane.head;
    if (!lane)
      return -1;
    const within = (track = [], reach) => {
      const [near, under] = [x - reach, x].map(from => track[this.lanes.seek(track, this.positionOf(from))]);
      return [under, near].find(span => span !== undefined && this.tree.start[span] <= this.positionOf(x + 1));
    };
    const level = row - lane.row;
    return within(lane.marks[level], MARK_WIDTH) ?? (level ? within(lane.tracks[level], 1) ?? -1 : lane.head);
  }

  // Many changes in one frame are drawn once.
  redraw() {
    this.frame = this.frame || requestAnimationFrame(() => {
      this.frame = 0;
      new Painter(this).paint();
    });
  }

  resized() {
    if (!this.selection && !this.isTimeline)
      this.scroller.moveTo(Infinity);
    this.reveal();
  }

  layOut() {
    this.lanes.layOut();
    this.scroller.setExtent(this.extent);
    this.redraw();
  }

  scrollBy(distance) {
    this.scroller.moveTo(this.scroller.offset + distance);
    this.redraw();
  }

  zoom(from, to) {
    const width = clamp(to - from, 1, this.whole);
    this.from = clamp(from, 0, this.whole - width);
    this.to = this.from + width;
    byId("view").textContent = `Showing ${this.isTimeline ? duration(width) : percent(width)}`;
    this.redraw();
  }

  moveBy(distance) { this.zoom(this.from + distance, this.to + distance); }

  // The pivot stays in its place.
  zoomBy(factor, pivot) {
    const width = clamp((this.to - this.from) * factor, 1, this.whole);
    const from = pivot - (pivot - this.from) * width / (this.to - this.from);
    this.zoom(from, from + width);
  }

  // The middle of what is in sight of the selection, or of the chart.
  get focus() {
    const {span, last} = this.selection ?? {};
    const ends = this.selection ? [this.tree.start[span], this.tree.finish(last)] : [this.from, this.to];
    return sumOf(ends, end => clamp(end, this.from, this.to)) / 2;
  }

  // With `margin` times its length on each side, and with what it calls in sight as far as there is room.
  zoomToSelection(margin = 0) {
    if (!this.selection)
      return;
    const {span, last} = this.selection;
    const [start, finish] = [this.tree.start[span], this.tree.finish(last)];
    this.zoom(start - margin * (finish - start), finish + margin * (finish - start));
    const isOpen = this.lanes.isOpen(this.lanes.laneOf(span));
    const row = this.lanes.rowOf(span);
    this.showRow(row + (isOpen ? this.tree.levelsInside(span, last) : 0), 0);
    this.showRow(row, 2);
  }

  // Moves no further than it must to have the selection in sight.
  reveal() {
    if (this.selection) {
      const {span, last} = this.selection;
      const [start, finish, width] = [this.tree.start[span], this.tree.finish(last), this.to - this.from];
      const isOutside = finish > start ? start >= this.to || finish <= this.from : start > this.to || start < this.from;
      if (isOutside)
        this.zoom(start - width / 3, start + width * 2 / 3);
      this.showRow(this.lanes.rowOf(span), 2);
    }
    this.redraw();
  }

  // If it has to scroll, it leaves up to `spare` rows in sight beyond this one. A head goes to the top.
  showRow(row, spare) {
    const isHead = this.lanes.laneAt(row).row === row;
    const first = this.top + (this.isTimeline && !isHead ? CHART_ROW : 0);
    const last = this.scroller.height - CHART_ROW - 1;
    const room = Math.min(spare * CHART_ROW, (last - first) / 2);
    const y = this.yOf(row);
    if (y < first || y > last)
      this.scrollBy(y - (isHead && this.isTimeline ? first : y < first ? first + room : last - room));
  }
}
