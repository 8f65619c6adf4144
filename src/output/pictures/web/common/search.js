// Marked spans, and stepping through them. They are the matches of the search, or for a while those of a row that was
// chosen in a table.
//
// Marks have `spans`, in order, and a `phrase` that follows their number. `steps` has the same spans in the order in
// which Enter visits them.

class Search {
  constructor(page) {
    Object.assign(this, {page, tree: page.tree, box: byId("search"), query: ""});
    this.marks = this.matches = {spans: NO_SPANS, steps: NO_SPANS};
    this.box.addEventListener("input", () => this.run());
    this.box.addEventListener("keydown", event => obeyKey(event, {Enter: () => {
      this.unmarkChoice();
      this.step(event.shiftKey ? -1 : 1);
    }}));
  }

  run() {
    const {page} = this;
    const query = this.query = this.box.value.trim().toLowerCase();
    for (const one of functions)
      one.isMatch = query !== "" && `${one.module}\`${one.name}`.toLowerCase().includes(query);
    const heads = page.recording.findHeads(query);
    // Most letters of a name change nothing.
    const key = `${heads} ${functions.filter(one => one.isMatch).map(one => one.index)}`;
    if (key !== this.matches.key)
      this.matches = {...this.findMatches(heads), key};
    for (const view of page.pane.views)
      view.update?.();
    this.mark(this.matches, this.firstMatch());
  }

  // A function of that very name goes before those whose names only hold it.
  firstMatch() {
    const {steps, heads} = this.matches;
    const wanted = this.query.includes("`") ? this.query : `\`${this.query}`;
    const isExact = one => one.isMatch && `${one.module}\`${one.name}`.toLowerCase().endsWith(wanted);
    const exact = new Set(heads ? [] : functions.filter(isExact).map(one => one.index));
    return (exact.size ? steps.find(span => exact.has(this.tree.routine[span])) : undefined) ?? steps[0];
  }

  // Threads come first.
  findMatches(heads) {
    const {recording} = this.page;
    const {spans, cost} = this.tree.find(one => one.isMatch);
    const phrase = spans.length ? `, ${recording.amount(cost)} in all` : "";
    if (!heads.length)
      return {spans, steps: recording.inSteppingOrder(spans), phrase};
    const steps = new Int32Array(heads.length + spans.length);
    steps.set(heads);
    steps.set(spans, heads.length);
    return {spans: steps.slice().sort(), steps, phrase, heads: heads.length};
  }

  markChoice(marks, first = greatest(marks.spans, span => this.tree.cost[span])) {
    this.mark({...marks, steps: this.page.recording.inSteppingOrder(marks.spans)}, first);
  }

  // The first span is selected at once, and the first step forward zooms to it.
  mark(marks, first) {
    this.show(marks);
    if (first === undefined)
      this.page.showSelection();
    else
      this.page.select(first);
    this.isFresh = true;
  }

  show(marks) {
    if (marks === this.marks)
      return;
    this.marks = marks;
    this.page.chart.lanes.mark(marks.spans);
    this.page.chart.redraw();
  }

  unmarkChoice() { this.show(this.matches); }

  step(direction) {
    const {steps} = this.marks;
    if (!steps.length)
      return;
    const {page} = this;
    const span = page.selection?.span ?? -1;
    const place = steps.indexOf(span);
    if (place >= 0)
      page.select(steps.at((place + (this.isFresh && direction > 0 ? 0 : direction)) % steps.length));
    else if (page.chart.isTimeline && direction > 0)
      page.select(steps.find(step => step > span) ?? steps[0]);
    else if (page.chart.isTimeline)
      page.select(steps.findLast(step => step < span) ?? steps.at(-1));
    else
      page.select(steps.at(direction > 0 ? 0 : -1));
    page.chart.zoomToSelection(page.chart.isTimeline && this.tree.depth[page.selection.span] ? 1 : 0);
  }

  // A row's marks last while the selection is one of them.
  follow(selection) {
    this.isFresh = false;
    if (!selection || !this.page.chart.lanes.isMarked(selection.span))
      this.unmarkChoice();
  }

  describe() {
    const {steps, phrase, heads = 0} = this.marks;
    const {selection, recording} = this.page;
    const place = selection ? steps.indexOf(selection.span) : -1;
    const spans = steps.length - heads;
    const kinds = [...heads ? [counted(heads, "thread")] : [], ...spans ? [counted(spans, recording.noun)] : []];
    const count = heads && spans ? `${grouped(steps.length)}: ${kinds.join(", ")}` : kinds[0];
    const text = `${place < 0 ? "" : `${grouped(place + 1)} of `}${count}${phrase}`;
    byId("found").textContent = steps.length ? text : this.query ? "No matches" : "";
  }
}
