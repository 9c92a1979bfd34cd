// The embedded result, and the text of its cells.
// Data is inserted only as textContent or as an attribute value, so it is never parsed as markup.

export const ROLLED_UP = 0; // a rolled-up key; any other cell is a string or null
const NUMBER_PATTERN = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

export const getElement = (id) => document.getElementById(id);
export const result = JSON.parse(getElement("result").textContent);

export function createElement(tag, properties = {}, attributes = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// Rendering replaces controls, so the focus moves to the new one with the same id.
export function replaceChildren(parent, children) {
  const focusedId = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...children);
  if (focusedId) (getElement(focusedId) ?? getElement("grid")).focus({ preventScroll: true });
}

export const isNumberCell = (cell) => typeof cell === "string" && NUMBER_PATTERN.test(cell);
export const parseNumber = (cell) => (isNumberCell(cell) ? Number(cell) : NaN);
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Rounds the fixed-point `text` half away from zero. BigInt preserves digits that a double would lose.
function roundDecimal(text, decimals) {
  const [, sign, integer, fraction = ""] = text.match(/^(-?)(\d+)(?:\.(\d+))?$/);
  const scaled = (BigInt(integer + fraction.padEnd(decimals + 1, "0").slice(0, decimals + 1)) + 5n) / 10n;
  const digits = String(scaled).padStart(decimals + 1, "0");
  return sign + (decimals ? `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}` : digits);
}

export function formatNumber(text, { isInexact, isGrouped, decimals }) {
  if (/e/i.test(text)) return text;
  const rounded = isInexact ? roundDecimal(text, decimals) : text;
  return isGrouped ? rounded.replace(/\d+/, (integer) => BigInt(integer).toLocaleString("en")) : rounded;
}

export function formatCell(cell, field) {
  if (cell === ROLLED_UP) return "(all)";
  if (cell === null) return result.pivot && !result.keys.includes(field) ? "" : "(null)";
  if (isNumberCell(cell)) return formatNumber(cell, result.fields[field]);
  return /^$|^ | $/.test(cell) ? `"${cell}"` : (cell ?? "");
}

// Returns the invisible text that aligns the decimal point of the formatted number `text` with its column's.
export function getDecimalPadding(text, { decimals }) {
  const fraction = text.split(".")[1];
  const zeros = "0".repeat(Math.max(0, decimals - (fraction?.length ?? 0)));
  return fraction === undefined && decimals ? `.${zeros}` : zeros;
}
