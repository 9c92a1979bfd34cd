// The result as a tree of rows. All values come from sumac: nothing is aggregated here, so
// medians and distinct counts are correct at every level, and only grouping sets in the result can be shown.
import { parseNumber, ROLLED_UP } from "./cells.js";

export class Cube {
  constructor(result) {
    this.result = result;
    this.measures = result.fields.map((_, index) => index).filter((index) => !result.keys.includes(index));
    this.groupings = new Map();
    for (const row of result.rows) {
      const keys = result.keys.filter((key) => row[key] !== ROLLED_UP);
      const name = Cube.getGroupingId(keys);
      if (!this.groupings.has(name)) this.groupings.set(name, { keys, rows: [] });
      this.groupings.get(name).rows.push(row);
    }
    this.sort = null;
    this.defaultDimensions = this.findNearestGrouping(result.keys, () => true) ?? result.keys;
  }

  static getGroupingId(keys) {
    return keys.toSorted((a, b) => a - b).join();
  }

  getGroupingRows(keys) {
    return this.groupings.get(Cube.getGroupingId(keys))?.rows ?? [];
  }

  // Returns the keys of the grouping set nearest to `requested` that satisfies `predicate`, in the requested order.
  findNearestGrouping(requested, predicate) {
    let best = null;
    for (const { keys } of this.groupings.values()) {
      const common = requested.filter((key) => keys.includes(key));
      const distance = requested.length + keys.length - 2 * common.length;
      if (predicate(keys) && (!best || distance < best.distance))
        best = { distance, keys: [...common, ...keys.filter((key) => !common.includes(key))] };
    }
    return best?.keys;
  }

  // Returns the dimensions after toggling `key`, or undefined if the result has no such grouping set.
  getToggledDimensions(key) {
    const isSelected = this.dimensions.includes(key);
    return this.findNearestGrouping(this.dimensions, (keys) => keys.includes(key) !== isSelected);
  }

  // Rebuilds the tree for `dimensions`, without a filter. A level ends at each dimension that has subtotals, and at
  // the last one.
  setDimensions(dimensions) {
    this.dimensions = dimensions;
    this.levels = [];
    for (let start = 0, end = 1; end <= dimensions.length; end++) {
      const rows = this.getGroupingRows(dimensions.slice(0, end));
      if (!rows.length && end < dimensions.length) continue;
      this.levels.push({ keys: dimensions.slice(start, end), rows });
      start = end;
    }
    this.totals = this.getGroupingRows([]).map((row) => ({ row, depth: -1, isTotal: this.result.keys.length > 0 }));
    this.root = { children: [], childrenByKey: new Map() };
    this.nodeCount = 0;
    for (const [depth, level] of this.levels.entries()) for (const row of level.rows) this.insertRow(row, depth);
    const fitsScreen = this.levels.slice(0, 2).reduce((count, level) => count + level.rows.length, 0) <= 200;
    // Nodes above level `depth` are expanded, and `toggledIds` are the exceptions. A filter has its own expansion,
    // so that clearing it restores this one.
    this.expansion = { depth: fitsScreen ? 1 : 0, toggledIds: new Set() };
    this.setFilter("");
  }

  // Inserts `row` at `depth`. An ancestor without a subtotal row becomes a placeholder, with keys but no measures.
  insertRow(row, depth) {
    let parent = this.root;
    for (let index = 0; index <= depth; index++) {
      const isLeaf = index === this.levels.length - 1;
      const name = isLeaf ? null : JSON.stringify(this.levels[index].keys.map((key) => row[key]));
      let node = index < depth ? parent.childrenByKey.get(name) : undefined;
      if (!node) {
        node = { id: this.nodeCount++, row, depth: index, parent, isPlaceholder: index < depth, children: null };
        parent.children.push(node);
        if (!isLeaf) parent.childrenByKey.set(name, Object.assign(node, { children: [], childrenByKey: new Map() }));
      }
      parent = node;
    }
  }

  getActiveExpansion() {
    return this.filterExpansion ?? this.expansion;
  }

  isExpanded(node) {
    if (!node.children?.length) return false;
    const isExpandedIn = ({ depth, toggledIds }, isExpandedByDefault) =>
      (depth === null ? isExpandedByDefault : node.depth < depth) !== toggledIds.has(node.id);
    const isExpandedUnfiltered = isExpandedIn(this.expansion);
    if (!this.filterExpansion) return isExpandedUnfiltered;
    return isExpandedIn(this.filterExpansion, !node.isMatch || isExpandedUnfiltered);
  }

  toggleNode(node) {
    const { toggledIds } = this.getActiveExpansion();
    if (!toggledIds.delete(node.id)) toggledIds.add(node.id);
  }

  // Expands every node above level `depth`, and collapses the others.
  expandToDepth(depth) {
    const clampedDepth = Math.max(0, Math.min(depth, this.levels.length - 1));
    Object.assign(this.getActiveExpansion(), { depth: clampedDepth, toggledIds: new Set() });
  }

  // Returns the cell that `node` displays in `field`, or undefined.
  getCell(node, field) {
    if (node.depth < 0)
      return node.row[field] === ROLLED_UP && field !== this.dimensions[0] ? undefined : node.row[field];
    if (this.result.keys.includes(field))
      return this.levels[node.depth].keys.includes(field) ? node.row[field] : undefined;
    return node.isPlaceholder ? undefined : node.row[field];
  }

  // Like getCell, but for a row that stands alone: it has its ancestors' keys, and its deeper keys are rolled up.
  getStandaloneCell(node, field) {
    if (!this.result.keys.includes(field)) return this.getCell(node, field);
    const levelIndex = this.levels.findIndex((level) => level.keys.includes(field));
    return levelIndex <= node.depth ? node.row[field] : ROLLED_UP;
  }

  // Returns the keys and text measures of `node`, in lower case.
  getSearchText(node) {
    const keys = node.depth < 0 ? [] : this.levels[node.depth].keys.map((key) => node.row[key] ?? "(null)");
    const measures = node.isPlaceholder ? [] : this.measures.map((field) => node.row[field]);
    const texts = measures.filter((cell) => cell && Number.isNaN(Number(cell)));
    return [...keys, ...texts].join(" ").toLowerCase();
  }

  // Shows only the matching nodes and their ancestors. A node matches if each word of `text` occurs in it or in an
  // ancestor.
  setFilter(text) {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.filterExpansion = words.length ? { depth: null, toggledIds: new Set() } : null;
    if (!words.length) return;
    const updateVisibility = (node, unmatchedWords) => {
      node.searchText ??= this.getSearchText(node);
      const remainingWords = unmatchedWords.filter((word) => !node.searchText.includes(word));
      const visibleChildren = node.children?.filter((child) => updateVisibility(child, remainingWords));
      node.isMatch = remainingWords.length === 0;
      node.isHidden = !node.isMatch && !visibleChildren?.length;
      return !node.isHidden;
    };
    const hasMatch = this.root.children.filter((node) => updateVisibility(node, words)).length > 0;
    for (const node of this.totals) node.isHidden = !hasMatch && !updateVisibility(node, words);
  }

  // Stable sort of `nodes`: numbers by value, then text, with NULL last in either direction.
  sortNodes(nodes) {
    if (!this.sort) return nodes;
    const { field, sign } = this.sort;
    const compare = new Intl.Collator(undefined, { numeric: true }).compare;
    const sortEntries = nodes.map((node) => {
      const text = this.getCell(node, field);
      const number = parseNumber(text);
      return { node, text, number, typeOrder: typeof text !== "string" ? 2 : Number.isNaN(number) ? 1 : 0 };
    });
    const compareValues = (a, b) => sign * (a.number - b.number || compare(a.text, b.text));
    sortEntries.sort((a, b) => a.typeOrder - b.typeOrder || (a.typeOrder < 2 && compareValues(a, b)));
    return sortEntries.map(({ node }) => node);
  }

  // Returns the visible nodes in display order, and sets the `displayIndex` of each.
  getVisibleNodes() {
    const visibleNodes = [];
    const appendNodes = (nodes) => {
      for (const node of this.sortNodes(this.filterExpansion ? nodes.filter(({ isHidden }) => !isHidden) : nodes)) {
        node.displayIndex = visibleNodes.push(node) - 1;
        if (this.isExpanded(node)) appendNodes(node.children);
      }
    };
    appendNodes(this.totals);
    appendNodes(this.root.children);
    return visibleNodes;
  }
}
