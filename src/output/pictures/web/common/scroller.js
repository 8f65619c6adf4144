// Scrolls content of any height, of which only the part in sight exists.

// Browsers limit an element's height, so past this a pixel of the scroll bar stands for more.
const TALLEST_ELEMENT = 8e6;

class Scroller {
  // The box's first child gives it its height, and holds a sticky element with the content.
  constructor(box, {scrolled, resized}) {
    Object.assign(this, {box, extent: 0, offset: 0, placed: 0});
    this.measure();
    box.addEventListener("scroll", () => {
      if (box.scrollTop === this.placed)
        return;
      this.placed = box.scrollTop;
      this.offset = Math.min(this.slack, box.scrollTop * this.ratio);
      scrolled();
    });
    new ResizeObserver(() => {
      this.measure();
      this.fit();
      resized();
    }).observe(box);
  }

  get slack() { return Math.max(0, this.extent - this.height); }
  get ratio() { return Math.max(1, this.slack / TALLEST_ELEMENT); }

  // Only when it changes, since asking makes the browser lay the page out.
  measure() { Object.assign(this, {width: this.box.clientWidth, height: this.box.clientHeight}); }

  setExtent(extent) {
    if (extent !== this.extent) {
      this.extent = extent;
      this.fit();
    }
  }

  fit() {
    this.box.firstChild.style.height = `${this.height + this.slack / this.ratio}px`;
    this.moveTo(this.offset);
  }

  moveTo(offset) {
    this.offset = clamp(offset, 0, this.slack);
    this.box.scrollTop = this.offset / this.ratio;
    this.placed = this.box.scrollTop;
  }
}
