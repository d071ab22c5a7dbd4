// Paper cannot be unfolded, so it gets each series' tree with every row open.
const MOST_PRINTED = 1000; // rows of one study

function setUpPrinting(box, trees, presentView) {
  const printed = document.createElement("div");
  printed.className = "tree-printed";

  function drawTree(tree, series) {
    const present = presentView();
    const view = { ...present, ...(series === present.series ? {} : firstView(trees, series)), query: "", isFlat: false };
    const kept = new Set();
    for (const region of sorted(tree.regions, tree, { ...view, sort: "" })) {
      if (kept.size >= MOST_PRINTED / trees.length) break;
      for (const own of [...ancestorsOf(region), region]) kept.add(own);
    }
    if (trees.length > 1) add(printed, "h5", tree.label);
    add(printed, "p", tree.views[view.ranks].notes[view.point]);
    const table = add(printed, "table");
    drawHead(table, tree, view);
    const body = table.createTBody();
    for (const region of listed(tree, view, true)) {
      if (kept.has(region)) drawRow(body, tree, view, region, true);
    }
    const all = showCount(tree.regions.length + tree.leftOut, "region");
    const isWhole = kept.size === tree.regions.length + tree.leftOut;
    add(printed, "p", isWhole ? `${all}.` : `The largest ${kept.size.toLocaleString("en")} of ${all}; regions.csv has all.`, "quiet");
  }

  addEventListener("beforeprint", () => {
    printed.replaceChildren();
    trees.forEach(drawTree);
    box.querySelector(".tree-live").before(printed);
  });
  addEventListener("afterprint", () => printed.remove());
}
