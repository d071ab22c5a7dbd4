// The rows that can be folded and walked with the keys of https://www.w3.org/WAI/ARIA/apg/patterns/treegrid/
// Only a stretch of them exists at a time, so that a tree of any size opens at once.
const STRETCH = 200;
const PAGE_ROWS = 15;

class Grid {
  constructor(box, showInTree) {
    this.scroller = box.querySelector(".tree-scroll");
    this.table = box.querySelector("table");
    this.body = this.table.createTBody();
    this.showInTree = showInTree;
    this.body.onclick = (event) => this.onClick(event);
    this.body.onkeydown = (event) => this.onKey(event);
  }

  // From the top, or with `current` in sight.
  show(tree, view, current) {
    Object.assign(this, { tree, view, rows: listed(tree, view), start: 0, end: STRETCH });
    this.current = this.rows.includes(current) ? current : undefined;
    drawHead(this.table, tree, view);
    this.reach(this.current);
    this.drawRows();
    this.scroller.scrollTop = 0;
    const row = this.rowOf(this.current)?.getBoundingClientRect();
    if (row) this.scroller.scrollTop = row.bottom + row.height - this.scroller.getBoundingClientRect().bottom;
  }

  reach(region) {
    const index = this.rows.indexOf(region);
    if (index < 0 || (this.start <= index && index < this.end)) return;
    this.start = Math.max(index - STRETCH / 2, 0);
    this.end = this.start + STRETCH;
  }

  rowOf(region) {
    return region && this.body.querySelector(`[data-region="${region.id}"]`);
  }

  drawRows() {
    const top = this.scroller.scrollTop;
    this.body.replaceChildren();
    this.table.ariaRowCount = this.rows.length + 2;
    this.drawMore(this.start, "above", () => (this.start = Math.max(this.start - STRETCH, 0)));
    this.rows.slice(this.start, this.end).forEach((region, index) => {
      const row = drawRow(this.body, this.tree, this.view, region);
      Object.assign(row, { tabIndex: -1, ariaRowIndex: this.start + index + 3 });
    });
    this.drawMore(this.rows.length - this.end, "below", () => (this.end += STRETCH));
    this.mark();
    this.scroller.scrollTop = top;
  }

  drawMore(count, where, extend) {
    if (count <= 0) return;
    const cell = Object.assign(add(add(this.body, "tr"), "td", "", "tree-more"), { colSpan: 7 });
    addButton(cell, `Show more of the ${showCount(count, "row")} ${where}`).onclick = () => {
      const next = this.rows[where === "above" ? this.start - 1 : this.end];
      extend();
      this.drawRows();
      this.focus(next);
    };
  }

  // The Tab key stops at one row only.
  mark() {
    for (const row of this.body.querySelectorAll("[tabindex='0']")) Object.assign(row, { tabIndex: -1, ariaSelected: null });
    const current = this.rowOf(this.current);
    if (current) current.ariaSelected = true;
    const stop = current ?? this.rowOf(this.rows[this.start]);
    if (stop) stop.tabIndex = 0;
  }

  focus(region) {
    if (!region || region.depth < 0) return;
    this.current = region;
    if (!this.rowOf(region)) {
      this.reach(region);
      this.drawRows();
    }
    this.mark();
    // The headings stay in place, and must not cover the row.
    this.scroller.style.scrollPaddingTop = `${this.table.tHead.offsetHeight}px`;
    this.rowOf(region).focus({ preventScroll: true });
    this.rowOf(region).scrollIntoView({ block: "nearest" });
  }

  toggle(region) {
    if (region.small) region.parent.showsAll = true;
    else if (region.children.length) Object.assign(region, { isOpen: !region.isOpen, showsAll: true });
    else return;
    region.isSingledOut = true; // closing it must not hide it
    const next = region.small?.[0] ?? region;
    this.rows = listed(this.tree, this.view);
    this.end = Math.max(this.end, this.rows.indexOf(next) + STRETCH / 2);
    this.drawRows();
    this.focus(next);
  }

  regionOf(row) {
    return this.rows.find(({ id }) => String(id) === row?.dataset.region);
  }

  onClick({ target }) {
    const region = this.regionOf(target.closest("tr"));
    if (!region) return;
    if (target.closest(".tree-show")) return this.showInTree(region);
    if (!getSelection().isCollapsed) return; // a name is being copied
    this.focus(region);
    if (target.closest(".tree-name") && !isList(this.view)) this.toggle(region);
  }

  onKey(event) {
    const region = this.regionOf(event.target);
    if (!region || event.altKey || event.ctrlKey || event.metaKey) return;
    const index = this.rows.indexOf(region);
    const moveTo = (place) => this.focus(this.rows[Math.max(Math.min(place, this.rows.length - 1), 0)]);
    const isOpen = region.isOpen && region.children.length;
    const ofAList = { Enter: () => this.showInTree(region) };
    const ofATree = {
      Enter: () => this.toggle(region),
      ArrowRight: () => (isOpen ? moveTo(index + 1) : this.toggle(region)),
      ArrowLeft: () => (isOpen ? this.toggle(region) : this.focus(region.parent)),
    };
    const action = {
      ArrowDown: () => moveTo(index + 1),
      ArrowUp: () => moveTo(index - 1),
      PageDown: () => moveTo(index + PAGE_ROWS),
      PageUp: () => moveTo(index - PAGE_ROWS),
      Home: () => moveTo(0),
      End: () => moveTo(Infinity),
      ...(isList(this.view) ? ofAList : ofATree),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
