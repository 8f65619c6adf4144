// Views that are tables, which sort by any column. Their items have a `name`, and each column shows a member of them.

const timeColumn = (title, key) => ({title, key, className: "number", show: value => [duration(value)]});
const countColumn = (title, key) => ({title, key, className: "number count", show: value => [grouped(value)]});
const weightColumn = (title, key) => ({
  title: isTime ? title : `${title}, ${data.unit}`,
  key,
  className: "number weight",
  show: value => [piece("", percent(value)), piece("faint", weight(value))],
});
const costColumns = () => [weightColumn("Self", "self"), weightColumn("Total", "total")];

const figureCell = (column, item) => piece(column.className, ...column.show(item[column.key]));
const compareNames = new Intl.Collator("en", {numeric: true}).compare;

// A subclass has choose(), activate() and itemOf(selection).
class Table {
  constructor(page, {name, noun, items, columns, order}) {
    Object.assign(this, {page, name, noun, items, columns, order, isReversed: false});
    this.emptiness = `There are no ${name.toLowerCase()} to list.`;
    this.sorters = new Map([...columns, {title: noun, key: "name"}].map(({title, key}) =>
      [key, {title, button: button(`sort-${key}`, title, () => this.sortBy(key))}]));
  }

  get count() { return this.listed.length; }

  // Sorting waits until the table is shown.
  get listed() {
    const {order, isReversed} = this;
    const compare = order === "name" ? (first, second) => compareNames(first.name, second.name)
      : (first, second) => second[order] - first[order];
    this.sorted = this.sorted ?? this.items.filter(item => this.isListed(item))
      .sort(isReversed ? (first, second) => compare(second, first) : compare);
    return this.sorted;
  }

  isListed() { return true; }
  update() { this.sorted = null; }

  sortBy(key) {
    this.isReversed = key === this.order && !this.isReversed;
    this.order = key;
    this.update();
    this.labelSorters();
    this.page.pane.scroller.moveTo(0);
    if (this.page.selection && this.count)
      this.choose(0);
    this.page.pane.follow();
  }

  labelSorters() {
    for (const [key, {title, button}] of this.sorters) {
      const rises = (key === "name") !== this.isReversed;
      button.textContent = key === this.order ? `${title} ${rises ? "▴" : "▾"}` : title;
      button.className = key === this.order ? "sorted" : "";
    }
  }

  headings() {
    this.labelSorters();
    return [...this.columns.map(({className, key}) => piece(className, this.sorters.get(key).button)),
      piece("share"), piece("title", this.sorters.get("name").button)];
  }

  cells(row) {
    const item = this.listed[row];
    const key = this.order === "name" ? this.columns[0].key : this.order;
    this.most = this.most?.key === key ? this.most : {key, amount: greatest(this.items, each => each[key])[key]};
    const share = Math.max(item[key] / this.most.amount, 0);
    return [...this.columns.map(column => figureCell(column, item)), shareBar(share),
      piece("title", swatch(item.colour ?? PLAIN_COLOUR), nameOf(item.name, item), this.noteOn?.(item) ?? "")];
  }

  locate(selection) { return selection ? this.listed.indexOf(this.itemOf(selection)) : -1; }

  adopt() {
    if (this.page.selection && this.count)
      this.choose(0);
  }
}

// Functions or labels. To choose one marks every span of that very one.
class RoutineTable extends Table {
  constructor(page, name, noun, items, order, columns = costColumns()) {
    const hasCalls = data.hasCalls && items.some(one => one.calls);
    super(page, {name, noun, items, order, columns: [...columns, ...hasCalls ? [countColumn("Calls", "calls")] : []]});
  }

  itemOf({span}) { return this.page.tree.functionOf(span); }

  choose(row) {
    const routine = this.listed[row];
    const {spans, cost} = this.page.tree.find(one => one === routine);
    const phrase = ` of this ${this.noun.toLowerCase()}, ${this.page.recording.amount(cost)} in all`;
    this.page.search.markChoice({spans, routine, phrase});
  }

  activate(row, step) {
    if (this.page.search.marks.routine !== this.listed[row])
      this.choose(row);
    this.page.search.step(step);
  }
}

// A search leaves the functions that match, and the one that is selected.
class FunctionTable extends RoutineTable {
  constructor(page, items) {
    super(page, "Functions", "Function", items, "self");
  }

  isListed(routine) { return routine.isMatch || !this.page.search.query || routine === this.selected; }
  headings() { return [...super.headings(), ...placeHeadings()]; }
  cells(row) { return [...super.cells(row), ...placeCells(this.listed[row])]; }

  locate(selection) {
    const routine = selection && this.itemOf(selection);
    if (this.page.search.query && routine !== this.selected) {
      this.selected = routine;
      this.update();
    }
    return super.locate(selection);
  }
}
