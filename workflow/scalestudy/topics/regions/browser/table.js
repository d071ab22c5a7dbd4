// The headings and rows of a tree's table. Names are only ever set as text.
const UNITS = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]];
const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const DEEPEST_INDENT = 16;

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

function addButton(parent, text, className) {
  return Object.assign(add(parent, "button", text, className), { type: "button" });
}

function draw(parent, tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return parent.appendChild(shape);
}

function showTime(seconds) {
  if (seconds === null) return "–";
  if (seconds === 0) return "0 s";
  const [unit, size] = UNITS.find(([, size]) => seconds >= 0.9995 * size) ?? [];
  return unit ? `${THREE_DIGITS.format(seconds / size)} ${unit}` : "<1 ns";
}

function showShare(share) {
  if (share === null) return "";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function showCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function columnsOf(tree, view) {
  return {
    whens: whensOf(tree, view),
    kinds: tree.timersNest ? ["inclusive"] : ["inclusive", "exclusive"],
    hasTrend: tree.sizes.length > 1,
  };
}

function drawHead(table, tree, view) {
  const { whens, kinds, hasTrend } = columnsOf(tree, view);
  const { sort, isReversed } = sortOf(tree, view);
  const head = table.createTHead();
  head.replaceChildren();
  const [groups, headings] = [add(head, "tr"), add(head, "tr")];
  const sortable = (key, text, className) => {
    const cell = Object.assign(add(headings, "th", "", className), { scope: "col" });
    addButton(cell, text).dataset.sort = key;
    if (key === sort) cell.ariaSort = isReversed === (key === "name") ? "descending" : "ascending";
  };
  add(groups, "td", "", "tree-name");
  sortable("name", "Region", "tree-name");
  for (const when of whens) {
    const isMeasured = when === "measured";
    const place = isMeasured ? `Measured at ${tree.sizes[view.point]}` : `Predicted at ${tree.target}`;
    const per = tree.arePerStep.at(isMeasured ? view.point : -1) ? ", per step" : "";
    const group = Object.assign(add(groups, "th", place + per, "tree-group"), { colSpan: kinds.length, scope: "colgroup" });
    group.style.setProperty("--span", kinds.length);
    for (const kind of kinds) sortable(`${when} ${kind}`, kind === "inclusive" ? "Inclusive" : "Exclusive", "tree-figure");
  }
  const further = [];
  if (hasTrend) further.push(["Trend", "tree-trend"]);
  if (hasForecast(tree, view)) further.push(["Model (s)", "tree-model"]);
  for (const [text, className] of further) add(headings, "th", text, className).scope = "col";
  if (further.length) {
    const text = tree.timersNest ? "Time" : "Exclusive time";
    Object.assign(add(groups, "th", text, "tree-group tree-further"), { colSpan: further.length, scope: "colgroup" });
  }
  table.style.setProperty("--figures", whens.length * kinds.length);
}

function drawRow(body, tree, view, region, isOpen = region.isOpen) {
  const { whens, kinds, hasTrend } = columnsOf(tree, view);
  const row = add(body, "tr");
  row.dataset.region = region.id;
  const name = add(row, "td", "", "tree-name");
  if (region.small) add(name, "span", `Show ${showCount(region.small.length, "smaller region")}`, "tree-rest");
  else add(name, "span", region.name, "tree-label");
  if (isList(view)) {
    Object.assign(addButton(name, "Show in tree", "tree-show"), { tabIndex: -1 });
    const above = ancestorsOf(region).map((ancestor) => ancestor.name);
    const shown = above.length > 4 ? ["…", ...above.slice(-4)] : above;
    if (above.length) add(name, "div", shown.join(" / "), "tree-path").title = above.join(" / ");
  } else {
    row.ariaLevel = region.depth + 1;
    if (region.children.length) row.ariaExpanded = isOpen;
    name.style.setProperty("--depth", Math.min(region.depth, DEEPEST_INDENT));
  }
  for (const when of whens) {
    for (const kind of kinds) {
      const cell = add(row, "td", "", "tree-figure");
      if (!region.small) drawFigure(cell, figureOf(region, view, when, kind));
      else if (kind === "inclusive") drawFigure(cell, { share: region.small.reduce((sum, own) => sum + figureOf(own, view, when, kind).share, 0) });
    }
  }
  if (region.small) {
    const further = hasTrend + hasForecast(tree, view);
    if (further) add(row, "td", "", "tree-further").colSpan = further;
    return row;
  }
  if (hasTrend) drawTrend(add(row, "td", "", "tree-trend"), tree, view, region);
  if (hasForecast(tree, view)) {
    const model = add(row, "td", region.formula, "tree-model");
    if (!["", "ok"].includes(region.status)) add(model, "span", ` (${region.status.replaceAll("_", " ")})`, "tree-doubt");
  }
  return row;
}

function drawFigure(cell, { seconds, share }) {
  if (seconds !== undefined) add(cell, "span", showTime(seconds), "tree-time");
  cell.append(" ");
  add(cell, "span", showShare(share), "tree-share");
  cell.style.setProperty("--share", Math.min(share ?? 0, 1));
}

function drawTrend(cell, tree, view, region) {
  const times = region.measured[view.ranks].map((numbers) => numbers?.[0] ?? null);
  const xs = tree.xs?.map(Math.log) ?? times.map((_, index) => index);
  const curveXs = hasForecast(tree, view) ? tree.curveXs.map(Math.log) : [];
  const curve = curveXs.map((x, index) => [x, region.curve[index] ?? null])
    .filter(([x, y]) => y !== null && (region.isTrusted || x <= xs.at(-1) + 0.01));
  const points = xs.map((x, index) => [x, times[index]]).filter(([, y]) => y !== null);
  const width = Math.max(...xs, ...curveXs) - xs[0] || 1;
  const top = Math.max(...[...points, ...curve].map(([, y]) => y)) || 1;
  const place = ([x, y]) => [3 + (84 * (x - xs[0])) / width, 19 - (16 * Math.max(y, 0)) / top];
  const svg = draw(cell, "svg", { width: 90, height: 22, viewBox: "0 0 90 22", role: "img" });
  draw(svg, "title", {}).textContent = tree.sizes
    .map((size, index) => `${size}: ${times[index] === null ? "absent" : showTime(times[index])}`).join("\n");
  draw(svg, "line", { x1: 0, x2: 90, y1: 19, y2: 19 });
  draw(svg, "polyline", { points: curve.map(place).join(" ") });
  for (const [cx, cy] of points.map(place)) draw(svg, "circle", { cx, cy, r: 1.8 });
}

function aboutLimit(tree) {
  if (!tree.leftOut) return "";
  const are = tree.leftOut === 1 ? "is" : "are";
  return ` The page has no room for the smallest ${showCount(tree.leftOut, "region")}, which ${are} only in regions.csv.`;
}
