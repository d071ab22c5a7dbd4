// The page's scripts share one scope, so the tree's names stay inside this function.
(() => {
"use strict";
{% include "topics/regions/browser/regions.js" %}

{% include "topics/regions/browser/table.js" %}

{% include "topics/regions/browser/grid.js" %}

{% include "topics/regions/browser/controls.js" %}

{% include "topics/regions/browser/printing.js" %}

for (const box of document.querySelectorAll(".tree")) {
  const trees = JSON.parse(box.querySelector("script").textContent).map(linked);
  setUpPrinting(box, trees, setUpControls(box, trees));
}
})();
