// What every page needs beyond the theme: marked search terms, no bad line breaks, and a way to print.

/** Wraps each match of a global pattern, in the text below root, in a copy of an element. */
function wrapMatches(root, pattern, wrapper) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    if (text.parentNode.closest(".math, script, style, svg, output")) continue;
    for (const match of [...text.data.matchAll(pattern)].reverse()) {
      const range = new Range();
      range.setStart(text, match.index);
      range.setEnd(text, match.index + match[0].length);
      range.surroundContents(wrapper.cloneNode());
    }
  }
}

/** Marks whole words and phrases, which the search gives as they are spelt in the text. */
function markPhrases(root, phrases) {
  if (!phrases.length) return;
  const choices = phrases
    .toSorted((a, b) => b.length - a.length)
    .map((phrase) => phrase.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\s+/g, "\\s+"));
  const pattern = `(?<![\\p{L}\\p{N}])(${choices.join("|")})(?![\\p{L}\\p{M}\\p{N}])`;
  wrapMatches(root, new RegExp(pattern, "giu"), document.createElement("mark"));
}

/** Keeps the punctuation after a formula on its line. */
function bindPunctuation(formula) {
  const text = formula.nextSibling;
  const stops = text?.nodeValue?.match(/^[.,;:?)%]+/)?.[0];
  if (!stops) return;
  text.splitText(stops.length);
  const both = Object.assign(document.createElement("span"), { className: "unbroken" });
  formula.replaceWith(both);
  both.append(formula, text);
}

document.addEventListener("DOMContentLoaded", () => {
  const article = document.querySelector("article");
  if (!article) return;
  article.querySelectorAll("span.math").forEach(bindPunctuation);
  const number = Object.assign(document.createElement("span"), { className: "number" });
  wrapMatches(article, /-?\d[\d.]*e[-+]\d+/g, number);
  markPhrases(article, new URLSearchParams(location.search).getAll("mark").filter(Boolean));
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  document.querySelectorAll("article mark").forEach((mark) => mark.replaceWith(...mark.childNodes));
});

// On a phone the contents are a drawer, which would stay over the section that was chosen.
document.addEventListener("click", ({ target }) => {
  target.closest("dialog a[href^='#']")?.closest("dialog").close();
});

// Paper is white, whatever the theme on the screen.
(() => {
  const root = document.documentElement.dataset;
  let onScreen;
  const setPrinting = (printing) => {
    if (printing) [onScreen, root.theme] = [onScreen ?? root.theme, "light"];
    else if (onScreen) [root.theme, onScreen] = [onScreen, undefined];
  };
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  matchMedia("print").addEventListener("change", ({ matches }) => setPrinting(matches));
})();
