// Which of a run's cases a view shows. The URL holds the view, and cases.js calls showCases with the rows.
"use strict";

const figure = (number) => number.toLocaleString("en");
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");

function unpack(rows, titles) {
  return rows.map(([suite, number, id, label, category, gist, unclean, ms, words, hasPage]) => ({
    suite, number, id, label, category, gist, unclean, ms, hasPage,
    text: plain(`${suite} ${titles[suite]} ${id} ${label} ${category} ${words}`),
  }));
}

// Each word, and each phrase in straight or curly quotes.
function soughtIn(query) {
  const parts = [...plain(query).matchAll(/["“”]([^"“”]*)["“”]?|[^\s"“”]+/g)];
  return parts.map(([word, phrase]) => phrase ?? word).filter((each) => each.trim());
}

function matching(cases, view) {
  const sought = soughtIn(view.get("q") || "");
  const [suite, result, category] = ["suite", "result", "category"].map((name) => view.get(name));
  const found = cases.filter(
    (each) =>
      (!suite || each.suite === suite) &&
      (!result || (result === "unclean" ? each.unclean : each.label === result)) &&
      (!category || each.category === category) &&
      sought.every((part) => each.text.includes(part)),
  );
  return view.get("order") === "slowest" ? found.sort((a, b) => (b.ms ?? -1) - (a.ms ?? -1)) : found;
}

// From the run's folder. It carries the view, so that Next stays within that list.
function addressOf(each, view) {
  const query = new URLSearchParams(view);
  query.delete("page");
  each.hasPage ? query.delete("case") : query.set("case", each.number);
  return `${each.suite}/${each.hasPage ? each.number : "case"}.html?${query}`.replace(/\?$/, "");
}
