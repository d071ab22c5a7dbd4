"use strict";
// Only the rows in view exist, so that a tree of any size opens at once. Names are set as text.
const PAGE = 100;
const FIELDS = ["parent", "name", "inclusive", "times", "formula", "status", "share", "curve", "isTrusted"];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function draw(parent, tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return parent.appendChild(shape);
}

function plot(cell, tree, region) {
  const xs = tree.curveXs.length ? tree.points.map(Math.log) : tree.points.map((_, index) => index);
  const last = xs.at(-1);
  const curve = region.curve.map((y, index) => [Math.log(tree.curveXs[index]), y])
    .filter(([x, y]) => y !== null && (region.isTrusted || x <= last + 0.01));
  const points = xs.map((x, index) => [x, region.times[index]]).filter(([, y]) => y !== null);
  const width = Math.max(last, Math.log(tree.curveXs.at(-1) ?? 0)) - xs[0] || 1;
  const top = Math.max(...[...points, ...curve].map(([, y]) => y)) || 1;
  const place = ([x, y]) => [3 + (104 * (x - xs[0])) / width, 25 - (22 * Math.max(y, 0)) / top];
  const svg = draw(cell, "svg", { width: 110, height: 28, role: "img" });
  draw(svg, "title", {}).textContent = tree.points
    .map((point, index) => `${tree.scale} = ${point}: ${region.times[index] ?? "absent"}`).join("\n");
  draw(svg, "line", { x1: 0, x2: 110, y1: 25, y2: 25, stroke: "#ddd" });
  draw(svg, "polyline", { points: curve.map(place).join(" "), fill: "none", stroke: "#de8f05" });
  for (const [cx, cy] of points.map(place)) draw(svg, "circle", { cx, cy, r: 2, fill: "#0173b2" });
}

function withChildren(tree) {
  const regions = tree.regions.map((cells) => ({
    ...Object.fromEntries(FIELDS.map((name, index) => [name, cells[index]])),
    children: [], isOpen: false, shown: PAGE,
  }));
  const root = { children: [], isOpen: true, shown: PAGE };
  for (const region of regions) (regions[region.parent] ?? root).children.push(region);
  for (const region of [root, ...regions]) region.children.sort((a, b) => b.inclusive - a.inclusive);
  // The way to where most time goes starts open.
  for (let hot = root, depth = 0; hot && depth < 5; hot = hot.children[0], depth++) hot.isOpen = true;
  return { ...tree, regions, root };
}

function setUp(box) {
  const trees = JSON.parse(box.querySelector("script").textContent).map(withChildren);
  const [choice, search, status, body] = ["select", "input", "[role=status]", "tbody"].map((s) => box.querySelector(s));
  let matchesShown = PAGE;

  function row(tree, region, depth) {
    const line = add(body, "tr");
    const name = add(line, "td");
    name.style.paddingLeft = `${0.6 + Math.min(depth, 24)}rem`;
    if (depth < 0) {
      const above = [];
      for (let up = tree.regions[region.parent]; up; up = tree.regions[up.parent]) above.unshift(up.name);
      name.style.paddingLeft = "";
      add(name, "div", region.name);
      add(name, "div", above.slice(-4).join(" / "), "quiet");
    } else if (region.children.length) {
      const button = add(name, "button", region.name);
      button.setAttribute("aria-expanded", region.isOpen);
      button.onclick = () => {
        region.isOpen = !region.isOpen;
        const place = line.sectionRowIndex;
        render();
        body.rows[place].querySelector("button").focus();
      };
    } else {
      name.textContent = region.name;
    }
    for (const time of [region.inclusive, region.times.at(-1)]) add(line, "td", time ?? "", "number");
    plot(add(line, "td"), tree, region);
    const doubt = ["", "ok"].includes(region.status) ? "" : ` (${region.status.replaceAll("_", " ")})`;
    add(line, "td", region.formula + doubt);
    add(line, "td", region.share === null ? "" : `${(100 * region.share).toFixed(1)}%`, "number");
  }

  function more(count, depth, show) {
    if (count <= 0) return;
    const cell = Object.assign(add(add(body, "tr"), "td"), { colSpan: 6 });
    cell.style.paddingLeft = `${0.6 + Math.min(depth, 24)}rem`;
    add(cell, "button", `${count} more`).onclick = () => { show(); render(); };
  }

  function branch(tree, parent, depth) {
    for (const region of parent.children.slice(0, parent.shown)) {
      row(tree, region, depth);
      if (region.isOpen) branch(tree, region, depth + 1);
    }
    more(parent.children.length - parent.shown, depth, () => (parent.shown += PAGE));
  }

  function render() {
    const tree = trees[choice.selectedIndex];
    const query = search.value.trim().toLowerCase();
    const matches = tree.regions.filter((region) => region.name.toLowerCase().includes(query));
    body.replaceChildren();
    if (query) {
      matches.sort((a, b) => b.inclusive - a.inclusive);
      for (const region of matches.slice(0, matchesShown)) row(tree, region, -1);
      more(matches.length - matchesShown, 0, () => (matchesShown += PAGE));
    } else {
      branch(tree, tree.root, 0);
    }
    const leftOut = tree.leftOut ? `; the smallest ${tree.leftOut} are only in regions.csv` : "";
    const count = `${query ? `${matches.length} of ` : ""}${tree.regions.length} regions`;
    status.textContent = `${count}, with times at ${tree.scale} = ${tree.points.at(-1)}${leftOut}`;
  }

  for (const tree of trees) add(choice, "option", tree.label);
  choice.hidden = trees.length < 2;
  choice.onchange = render;
  search.oninput = () => { matchesShown = PAGE; render(); };
  render();
}

document.querySelectorAll(".tree").forEach(setUp);
