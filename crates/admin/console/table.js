// Tables, and lists that the broker searches, sorts and pages.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { t } from "./language.js";
import { actions, button, card, empty, figure, muted } from "./parts.js";
import { amend } from "./router.js";

const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 150;

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{ key?: (row: Row) => string | number, params?: Params }} options `params` make it sortable.
 */
export function table(columns, rows, { key, params } = {}) {
  /** @param {Row} row */
  const line = (row) =>
    h(
      "tr",
      { "data-key": key?.(row) },
      columns.map((column) => h("td", { class: column.class }, column.cell(row))),
    );
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      columns.map((column) => headCell(column, params)),
    ),
  );
  return h("div.scroll", {}, h("table", {}, head, h("tbody", {}, rows.map(line))));
}

/** @template Row @param {Column<Row>} column @param {Params} [params] */
function headCell({ title, sort, class: look }, params) {
  if (!sort || !params) return h("th", { scope: "col", class: look }, title);
  const isCurrent = (params.sort ?? "name") === sort;
  const order = isCurrent && (params.descending ? "descending" : "ascending");
  const descending = (isCurrent ? !params.descending : sort !== "name") || null;
  const sorter = h("button", { type: "button", onclick: () => amend({ sort, descending, offset: null }) }, title);
  return h("th", { scope: "col", class: look, "aria-sort": order }, sorter);
}

/**
 * A column for a count.
 * @template {string} Field
 * @param {string} title
 * @param {Field} field
 * @returns {Column<Record<Field, number>>}
 */
export const countColumn = (title, field) => ({
  title,
  sort: field,
  class: "number",
  cell: (row) => figure(row[field]),
});

/**
 * Loads one page of a list, and gives what draws it.
 * @template Row
 * @param {Params} params
 * @param {{ path: string, query?: Query, columns: Column<Row>[], key?: (row: Row) => string | number, none: [string, string] }} list
 */
export async function listing(params, { path, query, columns, key, none }) {
  const { search, sort, descending } = params;
  const offset = Number(params.offset) || 0;
  /** @type {Slice<Row>} */
  const { total, items } = await get(path, { ...query, search, sort, descending, offset, limit: PAGE_ROWS });
  return () => {
    const pager = actions(
      muted(
        total > PAGE_ROWS
          ? `${count(offset + 1)}–${count(offset + items.length)} / ${count(total)}`
          : t(`${total} in all`, `共 ${total} 项`),
      ),
      offset > 0 && button(t("Previous", "上一页"), () => amend({ offset: Math.max(0, offset - PAGE_ROWS) || null })),
      offset + PAGE_ROWS < total && button(t("Next", "下一页"), () => amend({ offset: offset + PAGE_ROWS })),
    );
    const nothing = search ? empty(t("Nothing matches", "没有匹配项")) : empty(...none);
    return card(null, [
      h("div.toolbar", {}, searchBox(search), pager),
      items.length ? table(columns, items, { key, params }) : nothing,
    ]);
  };
}

let typingTimer = 0;

/** @param {string} [value] */
function searchBox(value) {
  const label = t("Search", "搜索");
  /** @type {import("./dom.js").Handler} */
  const oninput = ({ currentTarget: box }) => {
    const page = location.hash;
    clearTimeout(typingTimer);
    typingTimer = setTimeout(
      () => page === location.hash && amend({ search: box.value || null, offset: null }),
      TYPING_PAUSE_MS,
    );
  };
  return h("input", { type: "search", value, placeholder: `${label}  /`, "aria-label": label, oninput });
}
