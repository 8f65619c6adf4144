// The rows of a chart. Each head has a lane, with a track of spans for each depth. A folded lane has one row.

// Sorts spans, which are in order, into a list for each depth.
function sortByDepth(spans, depth) {
  let deepest = -1;
  for (let place = 0; place < spans.length; place++)
    deepest = Math.max(deepest, depth[spans[place]]);
  const sizes = new Int32Array(deepest + 1);
  for (let place = 0; place < spans.length; place++)
    sizes[depth[spans[place]]]++;
  const tracks = Array.from(sizes, size => new Int32Array(size));
  for (let place = spans.length; place--;)
    tracks[depth[spans[place]]][--sizes[depth[spans[place]]]] = spans[place];
  return tracks;
}

class Lanes {
  constructor(tree) {
    this.tree = tree;
    const all = tree.scratch;
    for (let span = 0; span < tree.count; span++)
      all[span] = span;
    this.lanes = tree.heads.map(head =>
      ({head, tracks: sortByDepth(all.subarray(head, tree.end[head]), tree.depth), marks: [], row: 0}));
    this.marked = NO_SPANS;
    this.layOut();
  }

  // Call it when a head has been opened or closed.
  layOut() {
    this.rowCount = 0;
    for (const lane of this.lanes) {
      lane.row = this.rowCount;
      this.rowCount += this.isOpen(lane) ? lane.tracks.length : 1;
    }
    this.mark(this.marked);
  }

  // Gives each lane tracks of marks. A folded lane has the outermost of its own in its one row.
  mark(spans) {
    const {depth, end} = this.tree;
    const placeOf = span => firstPlace(spans.length, place => spans[place] >= span);
    this.marked = spans;
    this.markedRows = [];
    for (const lane of this.lanes) {
      const [first, last] = [placeOf(lane.head + 1), placeOf(end[lane.head])];
      const inside = first < last ? spans.subarray(first, last) : NO_SPANS;
      lane.isMarked = spans[first - 1] === lane.head;
      lane.marks = first === last ? [] : this.isOpen(lane) ? sortByDepth(inside, depth) : [this.outermost(inside)];
      if (lane.isMarked)
        this.markedRows.push(lane.row);
      lane.marks.forEach((track, level) => track.length && this.markedRows.push(lane.row + level));
    }
  }

  outermost(spans) {
    let covered = 0;
    return spans.filter(span => span >= covered && (covered = this.tree.end[span]));
  }

  isOpen(lane) { return this.tree.isOpen[lane.head] === 1; }
  isMarked(span) { return this.marked[firstPlace(this.marked.length, place => this.marked[place] >= span)] === span; }
  laneOf(span) { return this.lanes[this.tree.headPlace(span)]; }
  trackOf(span) { return this.laneOf(span).tracks[this.tree.depth[span]]; }
  rowOf(span) { return this.laneOf(span).row + this.tree.depth[span]; }

  // Undefined for a row that there is not.
  laneAt(row) {
    const place = firstPlace(this.lanes.length, place => this.lanes[place].row > row) - 1;
    return row < this.rowCount ? this.lanes[place] : undefined;
  }

  // The place in a track of the first span that reaches `position`.
  seek(track, position, low = 0) {
    return firstPlace(track.length, place => this.tree.finish(track[place]) >= position, low);
  }

  // The next span of the same track in a direction, or the span itself.
  neighbour(span, direction) {
    const track = this.trackOf(span);
    return track[firstPlace(track.length, place => track[place] >= span) + direction] ?? span;
  }
}
