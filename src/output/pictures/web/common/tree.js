// A tree of spans: the calls of a flow, or the frames of a flame graph.

// A list of spans is an Int32Array.
const NO_SPANS = new Int32Array();

// Spans lie depth first, in parallel arrays. Those of depth 0 are heads, whose `routine` is -1: a thread, or all of a
// profile.
class Tree {
  constructor(count) {
    this.count = count;
    this.routine = new Int32Array(count);
    this.depth = new Int32Array(count);
    this.start = new Float64Array(count);
    this.length = new Float64Array(count); // in the chart
    this.cost = new Float64Array(count); // its length, less the time for which it did not run
    this.self = new Float64Array(count);
    this.parent = new Int32Array(count);
    this.end = new Int32Array(count); // the first span that is not inside this one
    this.isOpen = new Uint8Array(count); // whether what is inside it is shown: in the chart, this goes for heads only
    this.heads = [];
    this.scratch = new Int32Array(count); // room for a list of spans while it is being made
  }

  // Call it once the depths and costs are set.
  link() {
    const {depth, cost, self, parent, end} = this;
    let last = -1;
    self.set(cost);
    for (let span = 0; span < this.count; span++) {
      for (; last >= 0 && depth[last] >= depth[span]; last = parent[last])
        end[last] = span;
      parent[span] = last;
      if (last >= 0)
        self[last] -= cost[span];
      else
        this.heads.push(span);
      last = span;
    }
    for (; last >= 0; last = parent[last])
      end[last] = this.count;
  }

  functionOf(span) { return functions[this.routine[span]]; }
  finish(span) { return this.start[span] + this.length[span]; }
  hasChildren(span) { return this.end[span] > span + 1; }

  // The place in `heads` of the one that a span is in.
  headPlace(span) { return firstPlace(this.heads.length, place => this.heads[place] > span) - 1; }
  headOf(span) { return this.heads[this.headPlace(span)]; }

  * children(span) {
    for (let child = span + 1; child < this.end[span]; child = this.end[child])
      yield child;
  }

  // How many levels there are below the spans from `first` to `last`.
  levelsInside(first, last) {
    let deepest = 0;
    for (let span = first, end = this.end[last]; span < end; span++)
      deepest = Math.max(deepest, this.depth[span]);
    return deepest - this.depth[first];
  }

  // The spans of the functions that `isWanted`, in order, and their cost with nothing counted twice.
  find(isWanted) {
    const {routine, end, count} = this;
    const wanted = Uint8Array.from(functions, isWanted);
    const found = this.scratch;
    let size = 0;
    let cost = 0;
    for (let span = 0, covered = 0; span < count; span++) {
      if (routine[span] < 0 || !wanted[routine[span]])
        continue;
      found[size++] = span;
      if (span >= covered) {
        cost += this.cost[span];
        covered = end[span];
      }
    }
    return {spans: found.slice(0, size), cost};
  }
}
