// Two profiles, as a differential flame graph. The later one gives the widths, and the colours say how each frame's
// share of the whole has changed.

const earlierShare = amount => amount / data.baseline.total;
const changeOf = (before, after) => after / data.total - earlierShare(before);

function points(change) {
  const size = Math.abs(100 * change).toFixed(1);
  return size === "0.0" ? size : `${change > 0 ? "+" : "−"}${size}`;
}

// Red for a rise and blue for a fall, in proportion to the larger share.
function colourOfChange(before, after) {
  const strength = changeOf(before, after) / (Math.max(after / data.total, earlierShare(before)) || 1);
  const size = Math.abs(strength) ** 0.7;
  return `hsl(${strength > 0 ? 4 : 215} ${Math.round(95 * size)}% ${Math.round(88 - 22 * size)}%)`;
}

class Comparison extends FlameRecording {
  constructor() {
    super();
    for (const one of functions) {
      const [selfBefore, totalBefore] = data.baseline.functions.slice(2 * one.index, 2 * one.index + 2);
      Object.assign(one, {selfBefore, totalBefore, colour: colourOfChange(totalBefore, one.total),
        selfChange: changeOf(selfBefore, one.self), totalChange: changeOf(totalBefore, one.total)});
    }
    const {tree} = this;
    const gone = this.findGone();
    this.summary = [`${weight(data.baseline.total)} to ${weightWithUnit(data.total)}`,
      ...gone ? [`${(100 * earlierShare(gone)).toFixed(1)}% of the first is in functions that the second lacks`] : []];
    this.colours = Array.from(tree.cost, (cost, span) => colourOfChange(this.before(span), cost));
    const legend = [["new", 0, 1], ["doubled", 1, 2], ["same share", 1, 1], ["halved", 2, 1], ["nearly gone", 1, 0]];
    byId("legend").append(...legend.map(([words, before, after]) =>
      piece("", swatch(colourOfChange(before * data.baseline.total, after * data.total)), words)));
  }

  before(span) { return span ? data.baseline.paths[span - 1] : data.baseline.total; }
  colourOf(span) { return this.colours[span]; }

  // The earlier weight of the functions that have no frame at all.
  findGone() { return sumOf(functions.filter(one => !one.total), one => one.selfBefore); }

  facts(selection) {
    const before = this.before(selection.span);
    const change = points(changeOf(before, this.tree.cost[selection.span]));
    return [`Before: ${weightWithUnit(before)} (${(100 * earlierShare(before)).toFixed(1)}%), change ${change} points`,
      ...super.facts(selection)];
  }
}

// It also lists the functions that are gone, which have no frame to select.
class ChangeTable extends RoutineTable {
  constructor(page) {
    const changeColumn = (title, key) => ({title, key, className: "number", show: change => [points(change)]});
    const before = {...weightColumn("Before", "selfBefore"),
      show: value => [piece("", `${(100 * earlierShare(value)).toFixed(1)}%`), piece("faint", weight(value))]};
    const columns = [changeColumn("Self ±", "selfChange"), changeColumn("Total ±", "totalChange"), before,
      weightColumn("After", "self")];
    super(page, "Changes", "Function", functions.filter(one => one.total || one.totalBefore), "selfChange", columns);
  }

  noteOn(routine) { return piece("faint", !routine.total ? " gone" : !routine.totalBefore ? " new" : ""); }
}
