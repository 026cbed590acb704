// Makes what is wider than the page readable: a formula shrinks a little, a table of prose is
// stacked, and whatever is still too wide scrolls by itself and says so. See book.css.
(() => {
  const SMALLEST_FORMULA = 0.78; // of the size of the text
  const SMALLEST_FIGURE = 0.85; // of its width, for a figure of several panels
  const ONE_PANEL = 600; // pixels: no wider than this, a figure is legible on a phone as a whole
  const PROSE = { letters: 45, pixels: 170 }; // a cell this long needs a column this wide

  const all = (selector) => [...document.querySelectorAll(`article :is(${selector})`)];
  // An accent can stick out of its formula, which scrollWidth would count.
  const needs = (box) =>
    box.matches(".math") ? (box.querySelector("mjx-math")?.offsetWidth ?? 0) : box.scrollWidth;
  const overflows = (box) => needs(box) > box.clientWidth + 1;

  function frameFigures() {
    for (const figure of all("a > img, .hs-slider > svg")) {
      const width = parseFloat(figure.style.width || figure.parentNode.style.maxWidth);
      const frame = document.createElement("div");
      frame.className = "figure-frame";
      // The frame goes around a picture's link, so that its hint to scroll is no part of the link.
      const whole = figure.closest("a") ?? figure;
      whole.replaceWith(frame);
      frame.append(whole);
      if (width > ONE_PANEL) figure.style.minWidth = `${SMALLEST_FIGURE * width}px`;
    }
  }

  function stackTables() {
    const tables = all(".pst-scrollable-table-container > table:has(thead)");
    tables.forEach((table) => table.classList.remove("stacked"));
    for (const table of tables.filter(isCramped)) {
      const headings = [...table.tHead.rows[0].cells].map((cell) => cell.innerText.trim());
      for (const cell of table.querySelectorAll("td")) {
        if (headings.length > 2) cell.dataset.heading = headings[cell.cellIndex];
      }
      table.classList.add("stacked");
    }
  }

  function isCramped(table) {
    const cells = [...table.querySelectorAll("td")];
    const prose = cells.filter((cell) => cell.textContent.length > PROSE.letters);
    return prose.some((cell) => overflows(table.parentNode) || cell.clientWidth < PROSE.pixels);
  }

  function shrinkFormulas() {
    const formulas = all(".math");
    formulas.forEach((formula) => (formula.style.fontSize = ""));
    const shares = formulas.map((box) => (overflows(box) ? box.clientWidth / needs(box) : 1));
    shares.forEach((share, k) => {
      if (share < 1) formulas[k].style.fontSize = `${Math.max(share - 0.01, SMALLEST_FORMULA)}em`;
    });
  }

  function markEnd({ target: box }) {
    box.classList.toggle("at-end", box.scrollLeft + box.clientWidth > box.scrollWidth - 2);
  }

  function fit() {
    const boxes = all(".math, .figure-frame, .pst-scrollable-table-container");
    boxes.forEach((box) => box.classList.remove("scrolls"));
    stackTables();
    shrinkFormulas();
    for (const box of boxes.filter(overflows)) {
      box.classList.add("scrolls");
      box.tabIndex = 0;
      box.onscroll = markEnd;
      box.onkeydown = (event) => event.stopPropagation(); // else the arrows turn the page
    }
    document.documentElement.dataset.fitted = innerWidth;
  }

  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    await new Promise((resolve) => setTimeout(resolve)); // after the sliders' own timers
    frameFigures();
    fit();
    // All that changed the heights above the section that the link was to.
    if (performance.getEntriesByType("navigation")[0]?.type === "navigate") {
      document.querySelector("article :target")?.scrollIntoView({ behavior: "instant" });
    }
    // A phone fires this on scrolling too, when its address bar hides.
    addEventListener("resize", () => innerWidth != document.documentElement.dataset.fitted && fit());
    document.addEventListener("toggle", fit, true);
  });
})();
