// A tree's regions: their figures, their order, and which of them are listed. Nothing here draws.
// A view says what is shown: { series, point, ranks, query, isFlat, sort, isReversed }.
const FIELDS = ["parent", "name", "measured", "predicted", "formula", "status", "curve", "isTrusted"];
const LARGE_SHARE = 0.1;
const SMALL_SHARE = 0.03;

function linked(tree) {
  const root = { id: -1, children: [], depth: -1, path: "" };
  const regions = [];
  for (const cells of tree.regions) {
    const region = { id: regions.length, children: [], isOpen: false };
    FIELDS.forEach((name, index) => (region[name] = cells[index]));
    region.parent = regions[region.parent] ?? root;
    region.depth = region.parent.depth + 1;
    region.path = `${region.parent.path}/${searchable(region.name)}`;
    region.parent.children.push(region);
    regions.push(region);
  }
  return { ...tree, regions, root };
}

// A path may be written as in the CSV files, as in Extra-P, or as the list of matches shows it.
function searchable(text) {
  return text.toLowerCase().replaceAll("\\", "").replace(/\s*(\/|->)\s*/g, "/").trim();
}

// Without models, means come first, since they add up.
function firstView(trees, series) {
  const tree = trees[series];
  return { series, point: tree.sizes.length - 1, ranks: tree.target ? 0 : tree.views.length - 1 };
}

// The models are of the first way to reduce the ranks.
function hasForecast(tree, view) {
  return Boolean(tree.target) && view.ranks === 0;
}

// A column is "measured" or "predicted", and "inclusive" or "exclusive".
function figureOf(region, view, when, kind) {
  const numbers = (when === "measured" ? region.measured[view.ranks][view.point] : region.predicted) ?? [];
  const [seconds = null, share = null] = numbers.slice(kind === "inclusive" ? -2 : 0);
  return { seconds, share };
}

function ancestorsOf(region) {
  const above = [];
  for (let up = region.parent; up.depth >= 0; up = up.parent) above.unshift(up);
  return above;
}

function openTheWayTo(region) {
  region.isSingledOut = true;
  for (const ancestor of ancestorsOf(region)) ancestor.isOpen = true;
}

// Opens the way to where most time goes, now and at the target.
function openDominant(tree, view) {
  for (const when of whensOf(tree, view)) {
    const own = (region) => figureOf(region, view, when, "exclusive");
    tree.largest = tree.regions.reduce((most, region) => (own(region).seconds > own(most).seconds ? region : most));
    for (const region of tree.regions) {
      if (region === tree.largest || own(region).share >= LARGE_SHARE) openTheWayTo(region);
    }
  }
  // Time may also be spread over many small regions of one large one.
  const held = (region) => figureOf(region, view, "measured", "inclusive").share;
  for (const region of tree.regions) {
    if (held(region) >= 0.5 && (region.parent.isOpen || !region.depth)) region.isOpen = true;
  }
}

function isList(view) {
  return view.isFlat || searchable(view.query) !== "";
}

// The chosen column, if it is shown. A flat list ranks regions by their own time.
function sortOf(tree, view) {
  const isShown = view.sort && (hasForecast(tree, view) || !view.sort.startsWith("predicted"));
  if (isShown) return { sort: view.sort, isReversed: view.isReversed };
  return { sort: `measured ${view.isFlat && !tree.timersNest ? "exclusive" : "inclusive"}`, isReversed: false };
}

function sorted(regions, tree, view) {
  const { sort, isReversed } = sortOf(tree, view);
  const sign = isReversed ? -1 : 1;
  if (sort === "name") {
    const { compare } = new Intl.Collator("en", { numeric: true });
    return [...regions].sort((a, b) => sign * compare(a.name, b.name));
  }
  const column = sort.split(" ");
  const sized = regions.map((region) => {
    const { seconds, share } = figureOf(region, view, ...column);
    return [share ?? (tree.timersNest ? seconds : null) ?? -1, region];
  });
  return sized.sort(([a], [b]) => sign * (b - a)).map(([, region]) => region);
}

// The query must end within the region's own name, or everything below a match would match too.
function matches(region, query) {
  const start = region.path.lastIndexOf(query);
  return start >= 0 && start + query.length > region.parent.path.length + 1;
}

// Steps of a path may also be left out, as in "main/MPI_Allreduce".
function matchesInSteps(region, query) {
  const steps = query.split("/");
  let from = 0;
  for (const step of steps.slice(0, -1)) {
    if ((from = region.parent.path.indexOf(step, from)) < 0) return false;
    from += step.length;
  }
  return matches(region, steps.at(-1));
}

function found(tree, query) {
  if (!query) return tree.regions;
  const whole = tree.regions.filter((region) => region.path === `/${query}`);
  if (whole.length && query.includes("/")) return whole;
  const exact = tree.regions.filter((region) => matches(region, query));
  return exact.length ? exact : tree.regions.filter((region) => matchesInSteps(region, query));
}

function whensOf(tree, view) {
  return hasForecast(tree, view) ? ["measured", "predicted"] : ["measured"];
}

// Until a reader asks for them, a region's small children are one row, so that the large stay in sight.
function withSmallFolded(parent, children, tree, view) {
  const isSmall = (region) => !region.isOpen && !region.isSingledOut
    && whensOf(tree, view).every((when) => figureOf(region, view, when, "inclusive").share < SMALL_SHARE);
  const small = children.filter(isSmall);
  if (parent.showsAll || tree.timersNest || small.length < 2 || small.length === children.length) return children;
  parent.rest ??= { id: `rest of ${parent.id}`, parent, depth: parent.depth + 1, children: [] };
  return [...children.filter((region) => !isSmall(region)), Object.assign(parent.rest, { small })];
}

// In the order of the rows.
function listed(tree, view, isWhole = false) {
  if (isList(view)) return sorted(found(tree, searchable(view.query).replace(/^\/+|\/+$/g, "")), tree, view);
  const rows = [];
  const descend = (parent) => {
    const children = sorted(parent.children, tree, view);
    for (const region of isWhole ? children : withSmallFolded(parent, children, tree, view)) {
      rows.push(region);
      if (region.children.length && (isWhole || region.isOpen)) descend(region);
    }
  };
  descend(tree.root);
  return rows;
}
