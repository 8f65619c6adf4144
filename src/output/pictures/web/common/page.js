// A page: its parts, and the selection that they all show.
//
// A recording has:
//   tree, isTimeline         what the chart draws
//   noun                     what a span is called
//   summary                  phrases for the header
//   label(span), note(span)  its name, and what follows that
//   facts(selection)         phrases with its figures
//   amount(cost)             the cost of marks, in words
//   callsAt(span)            how many calls it stands for
//   findHeads(query)         the heads that a search finds
//   inSteppingOrder(spans)
//   places                   the spans that [ and ] go to, in order
// A timeline's also has heading(head), for a thread's row in the chart.
// One whose spans do not have the colours of their functions has colourOf(span).

class Page {
  // A selection is `times` siblings in a row, from `span` to `last`; or null.
  constructor(recording, makeViews) {
    Object.assign(this, {recording, tree: recording.tree, selection: null});
    this.describeRecording();
    this.chart = new Chart(recording);
    this.search = new Search(this);
    this.pane = new Pane(this, makeViews(this));
    this.pane.switchTo(this.pane.view);
    listenToChart(this);
    this.listenToKeys();
    byId("reset").addEventListener("click", () => this.zoomOut());
    byId("show-help").addEventListener("click", () => byId("help").showModal());
    this.showSelection();
  }

  describeRecording() {
    document.title = byId("title").textContent = byId("title").title = data.title;
    byId("summary").append(...this.recording.summary.map(phrase => piece("", phrase)));
    document.documentElement.style.setProperty("--weight-letters", Math.max(weight(data.total).length, 8));
    const cut = functions.some(one => one.isCut) ? this.tree.find(one => one.isCut).cost : 0;
    const losses = data.losses === 1 ? "1 drop or error" : `${grouped(data.losses)} drops and errors`;
    const warnings = [
      data.losses && `Incomplete: ${losses}, so the figures leave something out`,
      ...data.limits.split("\n"),
      cut && `Cut short: the stacks of ${weightAndShare(cut)} lack their outermost callers, whose totals are too low`,
    ];
    byId("warnings").append(...warnings.filter(Boolean).map(warning => element("div", "", warning)));
  }

  // The head of a flame graph is only all the rest.
  canSelect(span) { return this.chart.isTimeline || this.tree.depth[span] > 0; }

  select(span, last = span, times = 1) {
    this.selection = this.chart.selection = this.canSelect(span) ? {span, last, times} : null;
    const head = this.tree.headOf(span);
    if (span !== head && !this.tree.isOpen[head]) {
      this.tree.isOpen[head] = 1;
      this.layOut();
    }
    this.search.follow(this.selection);
    this.showSelection();
  }

  showSelection() {
    this.describeSelection();
    this.search.describe();
    this.pane.follow();
    this.chart.reveal();
  }

  describeSelection() {
    const {selection, recording} = this;
    const routine = selection && this.tree.functionOf(selection.span);
    const places = routine ? [routine.module, ...routine.sources].filter(Boolean) : [];
    const hint = `Select a ${recording.noun} to see its figures. ` +
      `${this.chart.isTimeline ? "The wheel" : "A click"} zooms the chart, a drag moves it, and ? lists the keys.`;
    byId("selected").replaceChildren(...!selection ? [piece("faint", hint)] : [
      swatch(routine?.colour ?? PLAIN_COLOUR), piece("name", recording.label(selection.span)),
      recording.note(selection), ...places.flatMap(place => [" ", piece("where", place)])]);
    byId("facts").replaceChildren(...(selection ? recording.facts(selection) : []).map(fact => piece("", fact)));
  }

  // For when heads have been opened or closed.
  layOut() {
    this.chart.layOut();
    for (const view of this.pane.views)
      view.layOut?.();
  }

  toggleHead(head) {
    this.tree.isOpen[head] ^= 1;
    this.layOut();
    this.select(head);
  }

  zoomOut() {
    this.chart.zoom(0, this.chart.whole);
    this.search.unmarkChoice();
    this.showSelection();
  }

  goToNextPlace(direction) {
    const {places} = this.recording;
    const span = this.selection?.span ?? -1;
    const place = direction > 0 ? places.find(each => each > span) ?? places[0]
      : places.findLast(each => each < span) ?? places.at(-1);
    if (place !== undefined)
      this.select(place);
  }

  listenToKeys() {
    const {chart, pane, search} = this;
    const show = view => () => {
      pane.show(view);
      pane.box.focus();
    };
    const inSearch = {Escape: () => {
      search.box.value = "";
      search.run();
      this.zoomOut();
    }};
    const elsewhere = {
      ...Object.fromEntries(pane.views.map((view, place) => [place + 1, show(view)])),
      c: show(pane.views.find(view => view instanceof Callers)),
      "/": () => search.box.select(),
      "?": () => byId("help").showModal(),
      "[": () => this.goToNextPlace(-1),
      "]": () => this.goToNextPlace(1),
      "+": () => chart.zoomBy(1 / 2, chart.focus),
      "=": () => chart.zoomBy(1 / 2, chart.focus),
      "-": () => chart.zoomBy(2, chart.focus),
      Escape: () => this.zoomOut(),
    };
    document.addEventListener("keydown", event =>
      byId("help").open || obeyKey(event, event.target === search.box ? inSearch : elsewhere));
  }
}
