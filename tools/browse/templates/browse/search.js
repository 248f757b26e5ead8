// The list of a run's cases, with its filters and pages.
"use strict";

const PAGE_SIZE = 100;
const filters = document.getElementById("filters");
const pages = document.getElementById("pages");
const marks = new Map([...document.querySelectorAll("[data-label]")].map((each) => [each.dataset.label, each.content]));

function showCases(rows, titles) {
  const cases = unpack(rows, titles);
  const show = () => draw(cases, new URLSearchParams(location.search));
  const go = (view, { remember = true } = {}) => {
    const query = new URLSearchParams([...view].filter(([, value]) => value));
    history[remember ? "pushState" : "replaceState"](null, "", `${location.pathname}?${query}`.replace(/\?$/, ""));
    show();
  };
  const turnTo = (page) => {
    const view = new URLSearchParams(location.search);
    view.set("page", page);
    go(view);
    filters.scrollIntoView();
  };

  filters.oninput = ({ target }) => {
    if (target.name === "suite") filters.elements.category.value = "";
    go(new FormData(filters), { remember: target.name !== "q" }); // Back shouldn't undo a search letter by letter
  };
  filters.onsubmit = pages.onsubmit = (event) => event.preventDefault();
  pages.elements.page.onchange = ({ target }) => turnTo(target.value);
  pages.elements.previous.onclick = () => turnTo(Number(pages.elements.page.value) - 1);
  pages.elements.next.onclick = () => turnTo(Number(pages.elements.page.value) + 1);
  window.onpopstate = show;
  show();
}

function draw(cases, view) {
  for (const field of filters.elements) {
    const value = view.get(field.name) || "";
    if (field.value !== value) field.value = value;
  }
  for (const group of filters.querySelectorAll("optgroup")) {
    group.hidden = Boolean(view.get("suite")) && group.label !== view.get("suite");
  }
  const found = matching(cases, view);
  const last = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(view.get("page"), 10) || 1, 1), last);
  const start = (page - 1) * PAGE_SIZE;
  const shown = found.slice(start, start + PAGE_SIZE);
  document.getElementById("cases").replaceChildren(...shown.map((each) => line(each, view)));
  document.getElementById("hint").hidden = found.length > 0;
  const range = last > 1 ? `, showing ${figure(start + 1)} to ${figure(start + shown.length)}` : "";
  document.getElementById("found").textContent = `${figure(found.length)} of ${figure(cases.length)} cases${range}`;
  pages.hidden = last === 1;
  Object.assign(pages.elements.page, { value: page, max: last });
  pages.elements.last.value = figure(last);
  pages.elements.previous.disabled = page === 1;
  pages.elements.next.disabled = page === last;
}

// Only ever textContent, so that a memory's text stays text.
function line(each, view) {
  const row = document.getElementById("case").content.firstElementChild.cloneNode(true);
  const [name, result, kind, time] = row.cells;
  name.querySelector("a").href = addressOf(each, view);
  name.querySelector("code").textContent = each.id;
  name.querySelector("small").textContent = each.gist;
  result.append(marks.get(each.label).cloneNode(true));
  kind.textContent = [each.suite, each.category].filter(Boolean).join(" · ");
  time.textContent = each.ms === null ? "" : figure(Math.round(each.ms));
  return row;
}
