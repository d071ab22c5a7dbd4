// The search box, the menus and the headings, and the browser's history of what they chose.

// Gives a function that tells the present view.
function setUpControls(box, trees) {
  const control = (name) => box.querySelector(`[name=${name}]`);
  const key = `tree of ${box.dataset.study}`;
  const grid = new Grid(box, showInTree);
  let view = { ...firstView(trees, 0), query: "", isFlat: false, sort: "", isReversed: false };
  trees.forEach((tree, series) => openDominant(tree, firstView(trees, series)));

  function offer(name, texts) {
    const menu = control(name);
    menu.replaceChildren(...texts.map((text) => new Option(text)));
    Object.assign(menu, { selectedIndex: view[name], hidden: texts.length < 2 });
  }

  function render(current) {
    const tree = trees[view.series];
    offer("series", trees.map(({ label }) => label));
    offer("point", tree.sizes);
    offer("ranks", tree.views.map(({ name }) => name));
    if (control("query").value !== view.query) control("query").value = view.query;
    control("isFlat").checked = view.isFlat;
    const isDeep = tree.root.children.length < tree.regions.length;
    control("isFlat").parentElement.hidden = !isDeep;
    for (const name of ["expand", "collapse"]) Object.assign(control(name), { hidden: !isDeep, disabled: isList(view) });
    box.querySelector(".tree-note").textContent = tree.views[view.ranks].notes[view.point];
    grid.show(tree, view, current);
    const [all, count] = [showCount(tree.regions.length, "region"), grid.rows.length];
    const matching = `${count.toLocaleString("en")} of ${all} ${count === 1 ? "matches" : "match"}.`;
    box.querySelector("[role=status]").textContent = (searchable(view.query) ? matching : `${all}.`) + aboutLimit(tree);
  }

  function remember(method = "replaceState") {
    try {
      history[method]({ ...history.state, [key]: view }, "");
    } catch (error) {
      if (error.name !== "SecurityError") throw error; // a browser limits how often this is done
    }
  }

  function change(changes, current) {
    view = { ...view, ...changes };
    remember();
    render(current);
  }

  // A report that was made again may lack what the history holds.
  function recall() {
    const earlier = history.state?.[key];
    const isUsable = trees[earlier?.series]?.views[earlier.ranks]?.notes[earlier.point] !== undefined;
    if (!isUsable) return remember();
    if (JSON.stringify(earlier) === JSON.stringify(view)) return;
    view = earlier;
    render(isList(view) ? undefined : grid.current);
  }

  // A step in the history, so that Back returns to the matches.
  function showInTree(region) {
    openTheWayTo(region);
    view = { ...view, query: "", isFlat: false };
    remember("pushState");
    render(region);
    grid.focus(region);
  }

  function openAll(isOpen) {
    const { root, regions } = trees[view.series];
    for (const region of [root, ...regions]) Object.assign(region, { isOpen, showsAll: true });
    render();
  }

  control("query").oninput = ({ target }) => change({ query: target.value });
  control("query").onkeydown = (event) => {
    if (!["ArrowDown", "Enter"].includes(event.key)) return;
    event.preventDefault();
    grid.focus(grid.rows[0]);
  };
  control("series").onchange = ({ target: { selectedIndex } }) => change(firstView(trees, selectedIndex), trees[selectedIndex].largest);
  for (const name of ["point", "ranks"]) {
    control(name).onchange = ({ target }) => change({ [name]: target.selectedIndex }, grid.current);
  }
  control("isFlat").onchange = ({ target }) => change({ isFlat: target.checked, sort: "" });
  control("expand").onclick = () => openAll(true);
  control("collapse").onclick = () => openAll(false);
  grid.table.createTHead().onclick = ({ target }) => {
    const { sort } = target.dataset;
    if (!sort) return;
    const before = sortOf(trees[view.series], view);
    change({ sort, isReversed: sort === before.sort && !before.isReversed });
    box.querySelector(`[data-sort="${sort}"]`).focus();
  };
  addEventListener("popstate", recall);
  box.querySelector(".tree-controls").hidden = false;
  render(trees[0].largest);
  recall();
  return () => view;
}
