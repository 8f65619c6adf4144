// The lower half of a page: one of several views, each a list of any length. Only the rows in sight exist.
//
// Every view has:
//   name, count             its tab, and its number of rows
//   emptiness               what to say if there are none
//   headings(), cells(row)  elements
//   locate(selection)       the row that stands for the selection, which it may have to make; or -1 if it has none
//   choose(row)             selects what the row stands for
//   activate(row, step)     Enter or a double click; `step` is -1 under Shift
// It may have `actions` (buttons), adopt() (chooses something when it is shown and cannot locate the selection) and
// update() (for when the search has changed). A tree also has state(row), which gives {depth, canOpen, isOpen}, and
// toggle(row) and parentRow(row).

const LIST_ROW = 21;
const INDENT = 14;
const ROOM_FOR_NAME = 300;

class Pane {
  constructor(page, views) {
    Object.assign(this, {page, views, view: views[0], box: byId("list"), chosen: -1, base: 0});
    this.scroller = new Scroller(this.box, {scrolled: () => this.draw(), resized: () => this.resized()});
    this.tabs = views.map(view => button(`tab-${view.name.toLowerCase()}`, view.name, () => this.show(view)));
    byId("tabs").append(...this.tabs);
    this.listenToPointer();
    this.listenToKeys();
  }

  get inSight() { return Math.max(1, Math.floor(this.scroller.height / LIST_ROW)); }
  get first() { return Math.ceil(this.scroller.offset / LIST_ROW - 0.001); }

  switchTo(view) {
    this.view = view;
    this.views.forEach((each, place) => this.tabs[place].setAttribute("aria-pressed", each === view));
    byId("actions").replaceChildren(...view.actions ?? []);
    byId("columns").replaceChildren(...view.headings());
    this.box.setAttribute("aria-label", view.name);
    this.scroller.moveTo(0);
    this.measure();
  }

  measure() { this.titleWidth = byId("columns").querySelector(".title").clientWidth; }

  resized() {
    this.measure();
    this.reveal();
  }

  show(view) {
    this.switchTo(view);
    if (view.locate(this.page.selection) < 0)
      view.adopt?.();
    this.follow();
  }

  // Shows the selection's row, in another view if this one has none.
  follow() {
    const {selection} = this.page;
    this.chosen = this.view.locate(selection);
    const other = selection && this.chosen < 0 && this.views.find(view => view.locate(selection) >= 0);
    if (other) {
      this.switchTo(other);
      this.chosen = other.locate(selection);
    }
    this.scroller.setExtent(this.view.count * LIST_ROW);
    this.reveal();
  }

  reveal() {
    const {chosen, first, inSight} = this;
    const isNext = chosen === first - 1 || chosen === first + inSight;
    if (chosen >= 0 && isNext)
      this.scroller.moveTo((first + (chosen < first ? -1 : 1)) * LIST_ROW);
    else if (chosen >= 0 && (chosen < first || chosen > first + inSight))
      this.scroller.moveTo((chosen - Math.floor(inSight / 3)) * LIST_ROW);
    this.draw();
  }

  draw() {
    const {view, first} = this;
    const count = clamp(view.count - first, 0, this.inSight + 1);
    const rows = Array.from({length: count}, (_, place) => this.makeRow(first + place));
    if (view.state && rows.length)
      this.indent(rows, rows.map((_, place) => view.state(first + place).depth));
    byId("rows").style.height = `${this.scroller.height}px`;
    updateChildren(byId("rows"), view.count ? rows : [element("p", "", view.emptiness)]);
    this.box.setAttribute("aria-activedescendant", this.chosen < 0 ? "" : `row-${this.chosen}`);
  }

  makeRow(row) {
    const made = element("div", row === this.chosen ? "row chosen" : "row", ...this.view.cells(row));
    const {depth = 0, canOpen, isOpen} = this.view.state?.(row) ?? {};
    Object.assign(made, {id: `row-${row}`, role: "treeitem", ariaLevel: depth + 1, ariaSelected: row === this.chosen});
    if (canOpen)
      made.ariaExpanded = isOpen;
    made.dataset.row = row;
    return made;
  }

  // Names keep their room at any depth. Levels that no row in sight has are left out: first those above all of them,
  // as few as will do, and then those between.
  indent(rows, depths) {
    const room = Math.max(this.titleWidth - ROOM_FOR_NAME, this.titleWidth / 3);
    const levels = [...new Set(depths)].sort((first, second) => first - second);
    const least = Math.max(0, levels.at(-1) - Math.floor(room / INDENT));
    this.base = least ? clamp(this.base, least, levels[0]) : 0;
    const step = Math.min(INDENT, room / levels.length);
    rows.forEach((row, place) => {
      const margin = least <= levels[0] ? INDENT * (depths[place] - this.base) : step * levels.indexOf(depths[place]);
      row.querySelector(".toggle").style.marginLeft = `${margin}px`;
    });
  }

  // Rows are made anew at each change, so a click would find its first target gone. The first press of a double click
  // may move them, so the second goes by the selection.
  listenToPointer() {
    let wasOnToggle = false;
    this.box.addEventListener("mousedown", event => {
      const row = Number(event.target.closest(".row")?.dataset.row);
      if (Number.isNaN(row) || event.button)
        return;
      event.preventDefault();
      this.box.focus({focusVisible: false});
      if (event.detail > 1 && !wasOnToggle && this.chosen >= 0)
        return this.view.activate(this.chosen, 1);
      wasOnToggle = event.target.matches(".toggle, .times") && this.view.state(row).canOpen;
      if (wasOnToggle)
        this.view.toggle(row);
      else
        this.view.choose(row);
    });
  }

  listenToKeys() {
    this.box.addEventListener("keydown", event => {
      const {view, chosen} = this;
      if (!view.count)
        return;
      const go = row => view.choose(clamp(row, 0, view.count - 1));
      const turnPage = rows => {
        this.scroller.moveTo((this.first + rows) * LIST_ROW);
        go(Math.max(chosen, 0) + rows);
      };
      const {canOpen, isOpen} = chosen >= 0 && view.state?.(chosen) || {};
      obeyKey(event, {
        ArrowDown: () => go(chosen + 1),
        ArrowUp: () => go(chosen - 1),
        PageDown: () => turnPage(this.inSight),
        PageUp: () => turnPage(-this.inSight),
        Home: () => go(0),
        End: () => go(Infinity),
        ArrowRight: () => isOpen ? go(chosen + 1) : canOpen && view.toggle(chosen),
        ArrowLeft: () => isOpen ? view.toggle(chosen) : chosen >= 0 && view.state && go(view.parentRow(chosen)),
        " ": () => canOpen && view.toggle(chosen),
        Enter: () => chosen < 0 ? go(0) : view.activate(chosen, event.shiftKey ? -1 : 1),
      });
    });
  }
}
