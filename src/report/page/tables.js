"use strict";
// Tables that sort and filter. Only one page of rows is ever in the document, and data enter it
// only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const PAGE_ROWS = 12;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const cellsOf = (column) => column.text ?? column.numbers;
const isMissing = (value) => value === null || value === "NA";

function formatted(value) {
  if (isMissing(value)) return "–";
  if (typeof value === "string" || Number.isInteger(value)) return String(value);
  if (Math.abs(value) >= 1e3) return value.toFixed(0);
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : String(+value.toPrecision(4));
}

/** The test of a row that one word of a filter stands for. */
function condition(word, columns) {
  const [, name, relation, wanted] = word.match(/^(.+?)(<=|>=|<|>|=)(.+)$/) ?? [];
  const column = columns.find((column) => column.name.toLowerCase() === name);
  if (!column) {
    const texts = columns.filter((column) => column.text);
    return (row) => texts.some(({ text }) => text[row].toLowerCase().includes(word));
  }
  const cells = cellsOf(column);
  if (column.text && relation === "=") return (row) => cells[row].toLowerCase() === wanted;
  return (row) => {
    const sign = ["<", "=", ">"][Math.sign(cells[row] - wanted) + 1];
    return !isMissing(cells[row]) && sign !== undefined && relation.includes(sign);
  };
}

function showTable({ name, columns }) {
  const root = document.getElementById(`table-${name}`);
  const [filter, status, head, body] = ["input", "output", "thead", "tbody"].map((tag) => root.querySelector(tag));
  const [previous, next] = root.querySelectorAll("button");
  const order = Array.from(cellsOf(columns[0]).keys());
  const layer = columns.find((column) => column.name === "layer");
  let [rows, first] = [order, 0];

  function cell(column, row) {
    const text = formatted(cellsOf(column)[row]);
    if (column.numbers) return element("td", { className: "number" }, text);
    if (!data.search || !["id", "source", "target", "hub"].includes(column.name)) return element("td", { title: text }, text);
    const onclick = () => lookUp(column.text[row], layer?.text[row]);
    return element("td", { title: text }, element("button", { className: "link", onclick }, column.text[row]));
  }

  function turnTo(start) {
    first = start;
    const shown = rows.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))));
    status.textContent = rows.length ? `Rows ${first + 1}–${first + shown.length} of ${rows.length}` : "No row matches";
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= rows.length;
  }

  function refilter() {
    const conditions = (filter.value.toLowerCase().match(/\S+/g) ?? []).map((word) => condition(word, columns));
    rows = order.filter((row) => conditions.every((holds) => holds(row)));
    turnTo(0);
  }

  function sort(column, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const cells = cellsOf(column);
    const compare = column.text ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    order.sort((a, b) => isMissing(cells[a]) - isMissing(cells[b]) || sign * compare(cells[a], cells[b]));
    refilter();
  }

  head.append(element("tr", {}, ...columns.map((column) => {
    const button = element("button", { onclick: () => sort(column, button.parentNode) }, column.name);
    return element("th", { className: column.numbers ? "number" : "" }, button);
  })));
  filter.oninput = refilter;
  previous.onclick = () => turnTo(first - PAGE_ROWS);
  next.onclick = () => turnTo(first + PAGE_ROWS);
  turnTo(0);
}

data.tables.forEach(showTable);
