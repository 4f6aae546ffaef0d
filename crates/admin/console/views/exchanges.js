// Exchanges and their bindings.

import { get } from "../api.js";
import { sendButton } from "../compose.js";
import { h } from "../dom.js";
import { messages } from "../format.js";
import { t } from "../language.js";
import { badge, callout, heading, namedLink, placeLink } from "../parts.js";
import { href } from "../router.js";
import { countColumn, listing } from "../table.js";

const TITLE = t("Exchanges", "交换机");

/** @param {string | undefined} host @returns {Column<Binding>[]} */
export const bindingColumns = (host) => [
  { title: t("Exchange", "交换机"), cell: ({ exchange: name }) => namedLink("exchange", { name, host }) },
  { title: t("Key", "路由键"), cell: ({ key }) => h("code", {}, key) },
  {
    title: t("Conditions", "条件"),
    cell: ({ conditions }) => conditions.map((condition) => h("div", {}, h("code", {}, condition))),
  },
  {
    title: t("Destination", "目的地"),
    cell: ({ destination: name, destination_kind: kind }) =>
      kind === "queue"
        ? placeLink({ name, host })
        : [namedLink("exchange", { name, host }), badge(t("exchange", "交换机"))],
  },
];

/** @type {View} */
export async function exchanges(params) {
  /** @type {Column<Exchange>[]} */
  const columns = [
    { title: t("Name", "名称"), sort: "name", cell: ({ name, host }) => namedLink("exchange", { name, host }) },
    { title: t("Type", "类型"), cell: ({ kind }) => badge(kind) },
    { title: t("Durable", "持久化"), cell: ({ durable }) => (durable ? t("Yes", "是") : t("No", "否")) },
    countColumn(t("Bindings", "绑定"), "bindings"),
  ];
  const list = await listing(params, { path: "exchanges", columns, none: [t("No exchanges", "没有交换机"), ""] });
  /** @type {Slice<Destination>} */
  const delayed = await get("queues", { kind: "delayed" });
  /** @param {Destination} place */
  const waiting = (place) =>
    callout("notice", [
      placeLink(place),
      t(` holds ${messages(place.messages)} to be routed later.`, ` 中有 ${messages(place.messages)}等待稍后路由。`),
    ]);
  return () => [
    heading(
      TITLE,
      t("They route each message to the queues that are bound to them.", "交换机把消息路由到与之绑定的队列。"),
    ),
    delayed.items.map(waiting),
    list(),
  ];
}

/** @type {View} */
export async function exchange(params) {
  const { name = "", host } = params;
  const hint = name
    ? t("What is sent here reaches no queue.", "发送到这里的消息不会到达任何队列。")
    : t("It routes by the names of queues.", "它按队列名称路由。");
  const list = await listing(params, {
    path: "bindings",
    query: { name, host },
    columns: bindingColumns(host).slice(1),
    none: [t("No bindings", "没有绑定"), hint],
  });
  return () => [
    heading(
      name || t("(default)", "（默认）"),
      h("a.back", { href: href("exchanges") }, TITLE),
      sendButton({ exchange: name, host }),
    ),
    list(),
  ];
}
