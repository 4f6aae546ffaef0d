// Numbers, sizes and times as people read them.

import { h } from "./dom.js";
import { language, t } from "./language.js";

const EXACT = new Intl.NumberFormat(language, { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat(language, { notation: "compact", maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat(language, { timeStyle: "medium", hour12: false });
const MOMENT = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium", hour12: false });
const DATE_MS_MAX = 8.64e15;

let brokerAheadMs = 0;

/**
 * Ages go by the broker's clock, which may not be the browser's.
 * @param {number} brokerMs
 */
export const setClock = (brokerMs) => void (brokerAheadMs = brokerMs - Date.now());
export const now = () => Date.now() + brokerAheadMs;

/** @param {number} value */
export const count = (value) => EXACT.format(value);
/** @param {number} value */
export const compact = (value) => COMPACT.format(value);
/** @param {number} ms */
export const clock = (ms) => CLOCK.format(ms);
/**
 * A client may set an expiry beyond the calendar.
 * @param {number} ms
 */
export const moment = (ms) => (ms <= DATE_MS_MAX ? MOMENT.format(ms) : plain(ms));

/** @param {number} value */
export const messages = (value) => t(`${count(value)} message${value === 1 ? "" : "s"}`, `${count(value)} 条消息`);

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${count(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds} ${t("s", "秒")}`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} ${t("min", "分钟")}`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} ${t("h", "小时")}`;
  return `${Math.floor(seconds / 86_400)} ${t("days", "天")}`;
}

/** @param {number} ms */
export const ago = (ms) => h("time", { title: moment(ms) }, duration(now() - ms) + t(" ago", "前"));

/** @param {unknown} value */
export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));
