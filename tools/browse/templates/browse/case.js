// A case's page: steps through the list that led to it, and shows a case that has no page of its own.
"use strict";

const view = new URLSearchParams(location.search);
const pager = document.getElementById("pager");
const number = Number(pager.dataset.number || view.get("case"));
const load = (src) => document.body.append(Object.assign(document.createElement("script"), { src }));
view.delete("case");

function showCases(rows, titles) {
  const listed = view.size ? view : new URLSearchParams({ suite: pager.dataset.suite });
  const found = matching(unpack(rows, titles), listed);
  const at = found.findIndex((each) => each.suite === pager.dataset.suite && each.number === number);
  if (at < 0) return;
  for (const [rel, other] of [["prev", found[at - 1]], ["next", found[at + 1]]]) {
    const link = pager.querySelector(`[rel=${rel}]`);
    link.hidden = !other;
    if (other) link.href = `../${addressOf(other, view)}`;
  }
  document.getElementById("place").textContent = `${figure(at + 1)} of ${figure(found.length)}`;
  const back = new URLSearchParams(listed);
  if (at >= 100) back.set("page", Math.floor(at / 100) + 1);
  const crumb = document.getElementById("list");
  crumb.href = `../cases.html?${back}`;
  if (view.size) crumb.textContent = "The list";
}

// Only ever textContent, so that a memory's text stays text.
function showChunk(first, cases) {
  if (!cases[number - first]) return;
  const [record, calls] = cases[number - first];
  const make = (tag, ...children) => {
    const element = document.createElement(tag);
    element.append(...children);
    return element;
  };
  const spelt = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const { case_id: id, label, ...fields } = record;
  document.title = `${id}: ${label}`;
  document.querySelector("h1").replaceChildren(make("code", id));
  document.getElementById("label").append(document.querySelector(`template[data-label="${CSS.escape(label)}"]`).content);
  const cells = ([name, value]) => make("tr", make("th", make("code", name)), make("td", make("code", spelt(value))));
  document.getElementById("fields").append(...Object.entries(fields).map(cells));
  const command = document.querySelector(".command pre");
  const quoted = /^[\w@%+=:,./-]+$/.test(id) ? id : `'${id.replaceAll("'", `'"'"'`)}'`;
  command.textContent = command.textContent.replace(pager.dataset.placeholder, () => quoted);
  const exchange = ([request, reply]) => make("li", make("code", request), make("pre", reply));
  document.getElementById("exchanges").append(...calls.map(exchange));
  document.getElementById("case").hidden = false;
}

if (!pager.dataset.number && number >= 1) load(`chunk-${Math.ceil(number / pager.dataset.chunk)}.js`);
if (view.size || !pager.dataset.number) load("../cases.js");
