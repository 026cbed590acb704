// Answers the search page from SECTIONS, which book/_ext/search.py writes. Sphinx's own search knows
// only pages, drops numbers and fetches its summaries. Its form and its stemmer are kept.
(() => {
  const GREEK = { α: "alpha", η: "eta", θ: "theta", λ: "lambda", σ: "sigma", ψ: "psi" };
  const SAME = { ...GREEK, erratum: "errata" };
  const SHORT = { fig: "Figure", thm: "Theorem", eq: "equation" };
  const AROUND_A_NAME = /^hs\.(printed\.)?|\(\)$|^(errat(um|a)|caveat) +(?=[ec]\d)/gi;
  const inFull = (_, short) => `${SHORT[short.toLowerCase()]} `;
  const stemmer = new Stemmer();
  const stems = new Map();

  /** Returns what all forms of a word share, with or without accents, British or American. */
  function stem(word) {
    if (!stems.has(word)) {
      const letters = word.toLowerCase().normalize("NFD");
      const isSymbol = /^\p{L}\u0302$/u.test(letters); // such as α̂, which is not α
      const plain = isSymbol ? letters : letters.replace(/\p{M}/gu, "");
      const british = plain.replace(/(?<=[iy])z(?=[aei])/, "s").replace(/(?<=\w{3})our/, "or");
      stems.set(word, stemmer.stemWord(SAME[plain] ?? british));
    }
    return stems.get(word);
  }

  function words(text) {
    return [...text.matchAll(/\d+(\.\d+)+|[\p{L}\p{M}\p{N}]+/gu)].map((match) => ({
      stem: stem(match[0]),
      start: match.index,
      end: match.index + match[0].length,
    }));
  }

  /** Returns where the stems occur in a row. */
  function occurrences(text, phrase) {
    return text.flatMap((word, k) =>
      phrase.every((wanted, j) => text[k + j]?.stem === wanted)
        ? [{ start: word.start, end: text[k + phrase.length - 1].end }]
        : [],
    );
  }

  const sections = SECTIONS.map((section) => ({
    ...section,
    body: words(section.text),
    head: words(section.heading),
    page: words(section.title),
    boxes: section.boxes.map(words),
    defined: section.defined.map(words),
  }));
  const usualLength = sections.reduce((sum, { body }) => sum + body.length, 0) / sections.length;

  /** Returns the query's stems. The start of a word stands for its commonest completion. */
  function parse(query) {
    const counts = new Map();
    for (const { stem } of sections.flatMap(({ body }) => body)) {
      counts.set(stem, (counts.get(stem) ?? 0) + 1);
    }
    const known = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
    return words(query).map(({ stem }) =>
      counts.has(stem) || stem.length < 3 ? stem : (known.find((k) => k.startsWith(stem)) ?? stem),
    );
  }

  /** BM25's weight of a phrase in a section, and more in a heading, a box's title or a definition. */
  function weight({ body, head, page, boxes, defined }, phrase) {
    const count = occurrences(body, phrase).length;
    const share = (title) => (occurrences(title, phrase).length ? phrase.length / title.length : 0);
    const titled = Math.max(share(head), ...boxes.map((box) => 0.6 * share(box)));
    const saturated = count / (count + 1 + body.length / usualLength);
    const isDefined = defined.some((term) => share(term) === 1);
    return saturated + (isDefined ? 2 : Math.sqrt(titled)) + 0.5 * Math.sqrt(share(page));
  }

  /** What only lists or repeats comes after what explains, unless it is asked for by name. */
  function importance({ url, anchor, heading }, query) {
    if (heading === query) return 2;
    return /bibliography|#(exercises|what-to-remember|heavystab\.)/.test(`${url}#${anchor}`) ? 0.5 : 1;
  }

  function search(query) {
    const phrase = parse(query);
    if (!phrase.length) return [];
    const telling = phrase.filter((stem) => !stopwords.includes(stem));
    const terms = (telling.length ? telling : phrase).map((stem) => [stem]);
    const results = sections.flatMap((section) => {
      const weights = terms.map((term) => weight(section, term));
      const whole = occurrences(section.body, phrase);
      const places = whole.length ? whole : terms.flatMap((term) => occurrences(section.body, term));
      if (!places.length || weights.includes(0)) return [];
      const score = 3 * weight(section, phrase) + Math.min(...weights);
      return [{ section, places, score: score * importance(section, query), exact: whole.length > 0 }];
    });
    // The words of "Lemma 13" mean nothing apart.
    const numbered = /\d/.test(query) && results.some(({ exact }) => exact);
    return results.filter(({ exact }) => exact || !numbered).sort((a, b) => b.score - a.score);
  }

  function item({ section: { url, anchor, title, heading, text }, places }) {
    const phrases = [...new Set(places.map(({ start, end }) => text.slice(start, end)))];
    const { start } = places.find(({ start }) => start > heading.length) ?? places[0];
    const from = Math.max(text.lastIndexOf(" ", start - 70), heading.length);
    const to = text.indexOf(" ", from + 220);
    const [entry, link, excerpt] = ["li", "a", "p"].map((tag) => document.createElement(tag));
    link.href = `${url}?${new URLSearchParams(phrases.map((each) => ["mark", each]))}#${anchor}`;
    link.textContent = title === heading ? title : `${title} › ${heading}`;
    excerpt.className = "context";
    excerpt.textContent = to < 0 ? text.slice(from) : `${text.slice(from, to)} …`;
    if (from > heading.length) excerpt.prepend("…");
    entry.append(link, excerpt);
    markPhrases(entry, phrases);
    return entry;
  }

  Search.query = (query) => {
    const name = query.trim().replace(AROUND_A_NAME, "");
    const results = search(name.replace(/\b(fig|thm|eq)\.? ?(?=\d)/i, inFull));
    Search.stopPulse();
    Search.title.textContent = "Results";
    Search.status.textContent = results.length
      ? `Sections that match: ${results.length}.`
      : "No section has all of those words. Try fewer.";
    Search.output.replaceChildren(...results.map(item));
  };
})();
