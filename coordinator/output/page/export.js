// The rows of the view as TSV, CSV and printable tables. Each row repeats its ancestors' keys.
import { createElement, formatCell, getDecimalPadding, isNumberCell, ROLLED_UP, result } from "./cells.js";
import { getViewColumns, sumMinWidths } from "./columns.js";

const PRINT_WIDTH = 940; // of a portrait page, in the units of a column's `minWidth`

// Numbers are unrounded. An apostrophe precedes text that a spreadsheet would evaluate as a formula.
function encodeCell(cell, isKey, separator) {
  if (cell === ROLLED_UP) return "(all)";
  if (typeof cell !== "string") return isKey ? "(null)" : "";
  const text = /^\s*[-+=@]./.test(cell) && !isNumberCell(cell) ? `'${cell}` : cell;
  return !text || text.includes(separator) || /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function encodeRows(cube, nodes, separator) {
  const columns = getViewColumns(cube);
  const encodeLine = (getValue) =>
    `${columns.map((column) => encodeCell(getValue(column), column.isKey, separator)).join(separator)}\n`;
  const lines = nodes.map((node) => encodeLine(({ fields }) => cube.getStandaloneCell(node, fields[0])));
  return encodeLine(({ name }) => name) + lines.join("");
}

export function downloadCsv(cube, nodes, fileName) {
  const href = URL.createObjectURL(new Blob([encodeRows(cube, nodes, ",")], { type: "text/csv;charset=utf-8" }));
  createElement("a", { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}

// Splits the columns into panels that fit a page. Each panel repeats the keys, if they leave enough width.
function splitIntoPanels(columns) {
  const keys = columns.filter(({ isKey }) => isKey);
  const repeatedColumns = keys.length < columns.length && sumMinWidths(keys) < PRINT_WIDTH * 0.7 ? keys : [];
  const panels = [];
  for (const column of columns.slice(repeatedColumns.length)) {
    if (!panels.length || sumMinWidths(panels.at(-1)) + column.minWidth > PRINT_WIDTH)
      panels.push([...repeatedColumns]);
    panels.at(-1).push(column);
  }
  return panels;
}

function createPrintCell(cube, node, { fields: [field], isNumber }) {
  const value = cube.getStandaloneCell(node, field);
  const cell = createElement("td", { textContent: formatCell(value, field), className: isNumber ? "number" : "" });
  if (isNumber && isNumberCell(value)) cell.dataset.padding = getDecimalPadding(cell.textContent, result.fields[field]);
  return cell;
}

export function createPrintTables(cube, nodes) {
  return splitIntoPanels(getViewColumns(cube)).map((columns) => {
    const table = createElement("table");
    const createHeader = ({ name, isNumber }) =>
      createElement("th", { textContent: name, className: isNumber ? "number" : "" });
    const headerRow = table.createTHead().insertRow();
    headerRow.append(...columns.map(createHeader));
    const body = table.createTBody();
    for (const node of nodes) {
      const row = createElement("tr", { className: node.isTotal || cube.isExpanded(node) ? "subtotal" : "" });
      row.append(...columns.map((column) => createPrintCell(cube, node, column)));
      body.append(row);
    }
    return table;
  });
}
