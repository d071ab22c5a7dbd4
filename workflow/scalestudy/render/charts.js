// Draws each figure's description (render/chart.py) with Observable Plot.
// Users' names reach the page only as text nodes.
(() => {
  const HEIGHT = 230, STACKED_HEIGHT = 150, ROW = 34, PRINTED_WIDTH = 290;
  const LETTER = 6.8; // about the width of one in a tick, in pixels
  const REACH = 40; // how near to a point the pointer must be
  const MOST_IN_A_TIP = 4;
  const DASHES = { "--": "5,4", ":": "1.5,3.5", "-.": "7,3,1.5,3" };
  const HATCHES = {
    "/": "M0,8L8,0", "\\": "M0,0L8,8", x: "M0,0L8,8M0,8L8,0", "-": "M0,4H8", "|": "M4,0V8",
    "+": "M0,4H8M4,0V8", ".": "M3.5,4h1", o: "M2,4a2,2 0 1 0 4,0a2,2 0 1 0 -4,0", "*": "M2,2L6,6M2,6L6,2M4,1V7",
  };

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  // Looks

  // Paths of radius 1 for matplotlib's markers, so that a series looks as it does in the PDF.
  const corners = (count, turn, radius) =>
    d3.range(count).map(i => d3.pointRadial((2 * Math.PI * i) / count + turn * Math.PI, radius(i)));
  const regular = (count, turn, radius = 1.25) => corners(count, turn, () => radius);
  const SHAPES = {
    o: regular(20, 0, 1), s: regular(4, 0.25), D: regular(4, 0), p: regular(5, 0, 1.15),
    "^": regular(3, 0), v: regular(3, 1), "<": regular(3, 1.5), ">": regular(3, 0.5),
    P: corners(8, 0, i => (i % 2 ? 0.55 : 1.45)), X: corners(8, 0.25, i => (i % 2 ? 0.55 : 1.45)),
    "*": corners(10, 0, i => (i % 2 ? 0.55 : 1.3)), d: corners(4, 0, i => (i % 2 ? 0.8 : 1.3)),
    x: corners(8, 0.25, i => (i % 2 ? 0 : 1.3)), "|": [[0, -1.3], [0, 1.3]], _: [[-1.3, 0], [1.3, 0]],
  };
  const radiusOf = look => look.size * 0.8;

  function outline(look) {
    const radius = radiusOf(look);
    return (SHAPES[look.marker] ?? SHAPES.o).map(([x, y]) => [x * radius, y * radius]);
  }

  // The paper's greys lie between black and white, and the page's between its text and ground.
  function colourOf(look) {
    const { r, g, b } = d3.rgb(look.colour);
    if (r !== g || g !== b) return look.colour;
    return `color-mix(in srgb, var(--text), var(--background) ${Math.round(r / 2.55)}%)`;
  }

  const markerFill = look =>
    !look.isHollow ? colourOf(look) : look.size < 8 ? "var(--background)" : "none";

  const patterns = d3.select(document.body).append("svg").attr("class", "chart-patterns").attr("aria-hidden", true);
  const hatches = new Map();

  function hatchOf(look) {
    if (!hatches.has(look.hatch)) {
      const id = `hatch.${hatches.size}`, side = look.hatch.length > 2 ? 7 : 11;
      patterns.append("pattern").attr("id", id).attr("viewBox", "0 0 8 8").attr("width", side).attr("height", side)
        .attr("patternUnits", "userSpaceOnUse").append("path").attr("d", HATCHES[look.hatch[0]])
        .attr("stroke", "#fff").attr("stroke-opacity", 0.55).attr("fill", "none");
      hatches.set(look.hatch, `url(#${id})`);
    }
    return hatches.get(look.hatch);
  }

  const fillsOf = look => [colourOf(look), ...(look.hatch ? [hatchOf(look)] : [])];

  function swatch(looks) {
    const svg = d3.create("svg").attr("class", "swatch").attr("viewBox", "-13 -8.5 26 17").attr("aria-hidden", true);
    const path = d => svg.append("path").attr("d", d).attr("stroke-width", 1.5);
    for (const look of looks) {
      if (look.isFilled) {
        for (const fill of fillsOf(look)) path("M-12,-6H12V6H-12Z").attr("fill", fill).attr("opacity", look.opacity);
      }
      if (look.line) path("M-13,0H13").attr("stroke", colourOf(look)).attr("stroke-dasharray", DASHES[look.line]);
      if (look.marker) {
        const shape = outline({ ...look, size: Math.min(look.size, 8) });
        path(`M${shape.join("L")}Z`).attr("stroke", colourOf(look)).attr("fill", markerFill(look));
      }
    }
    return svg.node();
  }

  // Drawing

  function pointsOf(mark) {
    return mark.x.map((x, i) => {
      const value = mark.y?.[i] ?? null, floor = mark.floor?.[i] ?? 0;
      const note = mark.notes?.[mark.notes.length > 1 ? i : 0];
      const y = value === null ? NaN : floor + value;
      return { mark, x: x ?? NaN, y, value, floor, note, low: mark.low?.[i] ?? NaN, high: mark.high?.[i] ?? NaN };
    });
  }

  function marksOf(mark, panel) {
    const { look } = mark, colour = colourOf(look), points = pointsOf(mark), marks = [];
    const [x, y] = panel.isSideways ? "yx" : "xy";
    const place = { [x]: "x", [y]: "y" };
    // An interval may reach zero, for which a logarithmic scale has no place.
    const end = name => point => (panel.y.isLog && point[name] <= 0 ? panel.y.limits[0] / 2 : point[name]);
    const ends = { x: "x", y1: end("low"), y2: end("high"), clip: true };
    if (mark.kind === "band") {
      marks.push(Plot.areaY(points, { ...ends, fill: colour, fillOpacity: look.opacity }));
    }
    if (mark.kind === "bars") {
      const sides = { [x + 1]: p => p.x - mark.width / 2, [x + 2]: p => p.x + mark.width / 2, [y + 1]: "floor", [y + 2]: "y" };
      marks.push(...fillsOf(look).map(fill => Plot.rect(points, { ...sides, fill, clip: true })));
    }
    if (mark.hasErrorBars) {
      marks.push(Plot.ruleX(points, { ...ends, stroke: mark.kind === "bars" ? "var(--text)" : colour, strokeWidth: 1.2, marker: "tick" }));
    }
    if (look.line) {
      const curve = mark.kind === "steps" ? "step-before" : "linear";
      const strokeWidth = mark.gives || look.line === ":" ? 1.7 : 1.1;
      marks.push(Plot.line(points, { ...place, curve, stroke: colour, strokeWidth, strokeDasharray: DASHES[look.line], clip: true }));
    }
    if (look.marker) {
      const draw = path => { outline(look).forEach(([x, y], i) => (i ? path.lineTo(x, y) : path.moveTo(x, y))); path.closePath(); };
      const marked = (mark.kind === "steps" ? points.slice(-1) : points).filter(point => isInside(point, panel));
      marks.push(Plot.dot(marked, { ...place, symbol: { draw }, stroke: colour, fill: markerFill(look), strokeWidth: 1.3 }));
    }
    return marks;
  }

  function isInside(point, panel) {
    return ["x", "y"].every(name => {
      const [low, high] = d3.extent(panel[name].limits), margin = 1e-9 * (high - low);
      return point[name] >= low - margin && point[name] <= high + margin;
    });
  }

  const textOf = own =>
    Plot.text([own], {
      x: "x", y: "y", text: "text", dx: own.offset[0] * 1.3, dy: -own.offset[1] * 1.3, rotate: -own.rotation,
      textAnchor: own.rotation ? "start" : { left: "start", right: "end" }[own.align] ?? "middle",
      lineAnchor: own.rotation ? "middle" : "bottom",
    });

  const longest = ticks => d3.max(ticks, ([, text]) => text.length) ?? 0;

  // The paper's ticks, less those that would touch in the page's larger type.
  function spaced(scale, pixels, room) {
    const place = (scale.isLog ? d3.scaleLog : d3.scaleLinear)(scale.limits, [0, pixels]), kept = [];
    const areApart = (one, other) => Math.abs(place(one[0]) - place(other[0])) >= (room(one[1]) + room(other[1])) / 2;
    for (const tick of [...scale.ticks.slice(-1), ...scale.ticks]) { // the largest size matters most
      if (kept.every(other => areApart(tick, other))) kept.push(tick);
    }
    return kept;
  }

  function axisOf(axis, ticks, options) {
    const texts = new Map(ticks);
    return axis([...texts.keys()], { text: place => texts.get(place), tickSize: 0, tickPadding: 6, label: null, ...options });
  }

  function plotOf(panel, width, height) {
    const [across, up] = panel.isSideways ? [panel.y, panel.x] : [panel.x, panel.y];
    let marginLeft = Math.min(longest(up.ticks) * LETTER + 10, width * 0.45);
    const marginRight = 14, flat = text => text.length * LETTER + 6;
    const isSlanted = across.names && spaced(across, width - marginLeft - marginRight, flat).length < across.ticks.length;
    const letters = longest(across.ticks);
    if (isSlanted) marginLeft = Math.max(marginLeft, letters * LETTER * 0.75 - width / across.names.length / 3);
    const marginBottom = isSlanted ? letters * LETTER * 0.58 + 18 : 22;
    if (isSlanted) height = Math.max(height, marginBottom + 125);
    const xTicks = spaced(across, width - marginLeft - marginRight, isSlanted ? () => 20 : flat);
    const yTicks = spaced(up, height - marginBottom - 10, () => 14);
    const scaleOf = own => ({ type: own.isLog ? "log" : "linear", domain: own.limits, axis: null });
    const grid = { stroke: "var(--rule)", strokeOpacity: 1 };
    return Plot.plot({
      width, height, marginLeft, marginRight, marginBottom, marginTop: 10, x: scaleOf(across), y: scaleOf(up),
      marks: [
        across.names ? null : Plot.gridX(xTicks.map(([place]) => place), grid),
        up.names ? null : Plot.gridY(yTicks.map(([place]) => place), grid),
        Plot.frame({ stroke: "var(--rule)" }),
        axisOf(Plot.axisX, xTicks, isSlanted ? { tickRotate: -35 } : {}),
        axisOf(Plot.axisY, yTicks, up.names ? { lineWidth: marginLeft / 12.5 } : {}),
        ...panel.marks.map(mark => marksOf(mark, panel)),
        ...(panel.texts ?? []).map(textOf),
      ],
    });
  }

  // Pointing

  // Every digit is there, and those after the fourth are quieter.
  function exact(value, scale) {
    if (!Number.isFinite(value)) return ["unknown"];
    const number = scale.isPercent ? 100 * value : value, isTiny = number && Math.abs(number) < 1e-6;
    const text = number.toLocaleString("en-US", { maximumSignificantDigits: 12, notation: isTiny ? "scientific" : "standard" });
    const [whole, decimals = ""] = text.split("."), unit = scale.isPercent ? "%" : "";
    const bold = Math.abs(number) < 1 ? decimals.search(/[1-9]/) + 4 : 4 - whole.replace(/\D/g, "").length;
    const cut = isTiny ? text.length : whole.length + (bold > 0 ? bold + 1 : 0);
    return [text.slice(0, cut), element("span", "fine", text.slice(cut)), unit];
  }

  function tipOf(points, panel) {
    const { x } = points[0], name = panel.x.names?.[Math.round(x)];
    const place = name === undefined ? exact(x, panel.x) : [name];
    const tip = element("div", "tip", element("div", "", panel.x.label && `${panel.x.label}: `, ...place));
    // A point may be drawn twice: on its line, and again with a marker that says more of it.
    const valued = points.filter(point => point.mark.gives === "value");
    const entries = d3.groups(valued, point => `${point.mark.series ?? ""} ${point.value}`).map(([, same]) => same);
    const heading = same => {
      const names = new Set([same[0].mark.series, ...same.map(point => point.note)].filter(Boolean));
      return names.size ? element("div", "series", swatch([same.at(-1).mark.look]), [...names].join(" · ")) : "";
    };
    // The axis of stacked bars names their sum, so a part takes only its unit from it.
    const unit = panel.marks.some(mark => mark.floor) && panel.y.label.match(/\((\w+)\)/)?.[1];
    const [before, after] = unit ? ["", ` ${unit}`] : [`${panel.y.label}: `, ""];
    for (const same of entries.slice(0, MOST_IN_A_TIP)) {
      tip.append(heading(same), element("div", "value", before, element("b", "", ...exact(same[0].value, panel.y)), after));
      const ranged = same.find(point => Number.isFinite(point.low) || Number.isFinite(point.high));
      if (ranged) {
        const [low, high] = [exact(ranged.low, panel.y), exact(ranged.high, panel.y)];
        tip.append(element("div", "interval", `${ranged.mark.interval}: `, ...low, " to ", ...high));
      }
    }
    if (entries.length > MOST_IN_A_TIP) tip.append(element("div", "fine", `and ${entries.length - MOST_IN_A_TIP} more; the CSV has all`));
    tip.append(...points.filter(point => point.mark.gives === "name").map(point => heading([point])));
    return tip;
  }

  // Where each point that can be pointed at lies. A bar can be pointed at anywhere.
  function targetsOf(panel, plot) {
    const [across, up] = [plot.scale("x").apply, plot.scale("y").apply];
    const pixel = (x, y) => (panel.isSideways ? [across(y), up(x)] : [across(x), up(y)]);
    const ticks = new Set(panel.x.ticks.map(([place]) => place));
    const points = panel.marks.filter(mark => mark.gives).flatMap(pointsOf).filter(point => isInside(point, panel));
    // A forecast starts at a measured point, which is to be read as that alone.
    const placeOf = point => `${point.mark.look.colour} ${point.x}`;
    const measured = new Set(points.filter(point => point.mark.look.marker).map(placeOf));
    return points.filter(point => point.note !== "Forecast" || !measured.has(placeOf(point))).map(point => {
      const { mark, x, y, floor } = point, at = pixel(x, y);
      const box = mark.kind === "bars" ? [pixel(x - mark.width / 2, floor), pixel(x + mark.width / 2, y)] : [at, at];
      // Along a line, the pointer is drawn to markers and to round sizes.
      const isBetween = mark.kind === "line" && !mark.look.marker && !ticks.has(x);
      const handicap = isBetween ? 10 : mark.kind === "bars" ? 5 : 0;
      return { ...point, at, isBetween, handicap, spans: d3.transpose(box).map(ends => d3.extent(ends)) };
    });
  }

  function nearest(targets, pointer) {
    const distance = ({ spans, handicap }) =>
      handicap + Math.hypot(...spans.map(([low, high], i) => Math.max(low - pointer[i], 0, pointer[i] - high)));
    const found = d3.least(d3.reverse(targets), distance); // of equals, the one on top
    return found && distance(found) <= REACH ? found : undefined;
  }

  const pointer = element("div", "pointer");
  let tip;

  function hideTip() {
    pointer.remove();
    tip?.remove();
  }

  function showTip(view, target) {
    hideTip();
    if (!target) return;
    const [left, top] = target.at;
    const covered = view.targets.filter(other => other.x === target.x && Math.hypot(other.at[0] - left, other.at[1] - top) < 3);
    tip = tipOf([...new Set([target, ...covered])], view.panel);
    tip.role = "status";
    view.box.append(pointer, tip);
    Object.assign(pointer.style, { left: `${left}px`, top: `${top}px` });
    const fitsAbove = view.box.getBoundingClientRect().top + top - tip.offsetHeight > 70;
    tip.style.top = `${fitsAbove ? top - tip.offsetHeight - 14 : top + 14}px`;
    tip.style.left = `${Math.max(0, Math.min(left - tip.offsetWidth / 2, view.box.clientWidth - tip.offsetWidth))}px`;
  }

  function listen(view) {
    const { box } = view;
    let chosen = -1;
    for (const kind of ["pointermove", "pointerdown"]) {
      box.addEventListener(kind, event => showTip(view, nearest(view.targets, d3.pointer(event, box))));
    }
    // A finger leaves as soon as it has tapped.
    box.addEventListener("pointerleave", event => event.pointerType === "touch" || hideTip());
    box.addEventListener("blur", () => box.contains(pointer) && hideTip());
    box.addEventListener("keydown", event => {
      if (event.key === "Escape") hideTip();
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      const stops = d3.sort(view.targets.filter(target => !target.isBetween), target => target.x);
      chosen = (Math.max(chosen, step < 0 ? 0 : -1) + step + stops.length) % stops.length;
      showTip(view, stops[chosen]);
    });
  }

  // The page

  const views = new Map();

  function draw(view, width = view.box.clientWidth) {
    if (!width || width === view.width) return;
    const plot = plotOf(view.panel, width, view.height);
    view.box.style.setProperty("--height", `${plot.getAttribute("height")}px`);
    view.box.replaceChildren(plot);
    Object.assign(view, { width, targets: targetsOf(view.panel, plot) });
  }

  // A chart is drawn when it comes near, so that a long report opens at once.
  let isPrinting = false;
  const drawIfNear = view => view.isNear && !isPrinting && draw(view);
  const nearness = new IntersectionObserver(changes => {
    for (const { target, isIntersecting } of changes) drawIfNear(Object.assign(views.get(target), { isNear: isIntersecting }));
  }, { rootMargin: "600px" });
  const sizes = new ResizeObserver(changes => requestAnimationFrame(() => changes.forEach(({ target }) => drawIfNear(views.get(target)))));

  function panelOf(panel, height, title) {
    const box = Object.assign(element("div", "plot"), { tabIndex: 0, role: "group" });
    box.ariaLabel = `${panel.title || title}. The left and right arrow keys read its points.`;
    const view = { panel, box, targets: [], height: panel.isSideways ? panel.x.ticks.length * ROW + 40 : height };
    box.style.setProperty("--height", `${view.height}px`);
    views.set(box, view);
    listen(view);
    nearness.observe(box);
    sizes.observe(box);
    const [across, up] = panel.isSideways ? [panel.y, panel.x] : [panel.x, panel.y];
    const above = [element("div", "panel-title", panel.title), element("div", "axis-label", up.label)];
    return element("div", "panel", ...above, box, element("div", "axis-label below", across.label));
  }

  for (const figure of document.querySelectorAll("figure.chart")) {
    const { panels, isStacked, legend = [], caption = "" } = JSON.parse(figure.querySelector("script").textContent);
    const title = figure.querySelector("figcaption b").textContent;
    figure.classList.toggle("wide", panels.length > 1 && !isStacked);
    figure.classList.toggle("pair", panels.length === 2 && !isStacked);
    figure.append(
      element("div", "panels", ...panels.map(panel => panelOf(panel, isStacked ? STACKED_HEIGHT : HEIGHT, title))),
      element("ul", "legend", ...legend.map(([label, looks]) => element("li", "", swatch(looks), label))),
      element("p", "about", caption),
    );
  }

  addEventListener("beforeprint", () => {
    isPrinting = true;
    views.forEach(view => draw(view, PRINTED_WIDTH));
  });
  addEventListener("afterprint", () => {
    isPrinting = false;
    views.forEach(drawIfNear);
  });
})();
