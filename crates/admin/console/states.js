// How the states of messages look.

import { h } from "./dom.js";
import { count } from "./format.js";
import { t } from "./language.js";

/** @type {Record<string, [colour: string, meaning: string]>} */
export const STATES = {
  visible: ["blue", t("Waiting for a consumer", "等待消费者")],
  send: ["teal", t("Its send is not finished", "发送尚未完成")],
  receive: ["green", t("Delivered, not acknowledged", "已投递，未确认")],
  transaction: ["pink", t("In an open transaction", "处于未结束的事务中")],
  ordered: ["violet", t("In a unit of order", "属于顺序单元")],
  delayed: ["amber", t("Its time has not come", "未到投递时间")],
  paused: ["grey", t("Its destination is paused", "目的地已暂停")],
  expired: ["orange", t("Its time to live ran out", "已过期")],
  "redelivery-count-exceeded": ["red", t("It failed too often", "重投次数超限")],
  parked: ["brown", t("Set aside for an operator", "已搁置，等待处理")],
  consumed: ["grey", t("Every group has consumed it", "已被消费")],
  filtered: ["grey", t("A group's filter passed over it", "已被过滤")],
};

/**
 * The name that WebLogic's operators know.
 * @param {string} state
 */
export const stateName = (state) => state.toUpperCase().replaceAll("-", "_");

/** @param {string[]} states */
export const stateBadges = (states) =>
  h(
    "span.states",
    {},
    states.map((state) =>
      h("span.badge.state", { class: STATES[state][0], title: STATES[state][1] }, stateName(state)),
    ),
  );

/** @param {Counts} counts */
export function stateBar(counts) {
  const present = Object.entries(counts);
  const label = present.map(([state, number]) => `${stateName(state)} ${count(number)}`).join(", ") || t("Empty", "空");
  const parts = present.map(([state, number]) => h("i", { class: STATES[state][0], style: `flex-grow: ${number}` }));
  return h("div.bar", { role: "img", "aria-label": label, title: label }, parts);
}

/**
 * The bar with its legend.
 * @param {Counts} counts
 * @param {(state: string) => string} [target]
 */
export function stateSummary(counts, target) {
  const legend = Object.entries(counts).map(([state, number]) => {
    const [colour, meaning] = STATES[state];
    const content = [h("i.dot", { class: colour }), stateName(state), h("b", {}, count(number))];
    return h(target ? "a" : "span", { href: target?.(state), title: meaning }, content);
  });
  return legend.length > 0 && h("div.card.state-summary", {}, stateBar(counts), h("div.legend", {}, legend));
}
