// Paper cannot be unfolded, so every section is opened for it, and closed again afterwards.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  closed.forEach((section) => (section.open = true));
  addEventListener("afterprint", () => closed.forEach((section) => (section.open = false)), { once: true });
});
