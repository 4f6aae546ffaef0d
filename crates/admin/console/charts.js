// Charts of the last half hour. They share one cursor.

import { h } from "./dom.js";
import { bytes, clock, compact, count, now } from "./format.js";
import { t } from "./language.js";
import { card, muted } from "./parts.js";
import { redraw } from "./router.js";

const INTERVAL_MS = 5000;

/** @typedef {{ name: string, colour: string, values: number[] }} Series */

/**
 * The index of the sample under the pointer.
 * @type {number | undefined}
 */
let pointed;

/** @param {Sample[]} history */
export function historyCharts(history) {
  const samples = withoutGaps(history);
  const times = samples.map((sample) => sample.time_ms);
  /** @param {"enqueued" | "dequeued"} total */
  const rates = (total) =>
    samples.map(
      (sample, index) =>
        index &&
        (Math.max(0, sample[total] - samples[index - 1][total]) * 1000) /
          (times[index] - times[index - 1] || INTERVAL_MS),
    );
  const flow = [
    { name: t("In", "入队"), colour: "blue", values: rates("enqueued") },
    { name: t("Out", "出队"), colour: "green", values: rates("dequeued") },
  ];
  const backlog = [{ name: "", colour: "violet", values: samples.map((sample) => sample.pending) }];
  const disk = [{ name: "", colour: "teal", values: samples.map((sample) => sample.bytes) }];
  return h(
    "div.charts",
    {},
    chart(t("Messages a second", "每秒消息数"), times, flow, false),
    chart(t("Backlog", "积压"), times, backlog, false),
    chart(t("Disk", "磁盘"), times, disk, true),
  );
}

/**
 * A queue is sampled only when it changes, so each sample is repeated until the next.
 * @param {Sample[]} history
 */
function withoutGaps(history) {
  return history.flatMap((sample, index) => {
    const gapMs = (history[index + 1]?.time_ms ?? now() - INTERVAL_MS / 2) - sample.time_ms;
    const length = Math.max(1, Math.round(gapMs / INTERVAL_MS));
    return Array.from({ length }, (_, step) => ({ ...sample, time_ms: sample.time_ms + step * INTERVAL_MS }));
  });
}

/** @param {string} title @param {number[]} times @param {Series[]} series @param {boolean} isBytes */
function chart(title, times, series, isBytes) {
  if (times.length < 2) return card(title, h("div.plot.waiting", {}, muted(t("No history yet", "暂无历史数据"))));
  const last = times.length - 1;
  const at = Math.min(pointed ?? last, last);
  const top = roundUp(Math.max(2, ...series.flatMap(({ values }) => values)), isBytes);
  const lines = series.map(({ colour, values }) => {
    const line = `M${values.map((value, index) => `${((index / last) * 100).toFixed(2)},${(100 - (value / top) * 100).toFixed(2)}`).join("L")}`;
    return [h("path.area", { class: colour, d: `${line}V100H0Z` }), h("path.line", { class: colour, d: line })];
  });
  /** @type {import("./dom.js").Handler} */
  const onpointermove = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const { clientX } = /** @type {PointerEvent} */ (event);
    point(Math.max(0, Math.round(((clientX - left) / width) * last)));
  };
  const drawing = h(
    "svg",
    {
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": title,
      onpointermove,
      onpointerleave: () => point(undefined),
    },
    h("path.rule", { d: "M0,0H100M0,50H100M0,100H100" }),
    lines,
    pointed !== undefined && h("path.cursor", { d: `M${(at / last) * 100},0V100` }),
  );
  const scale = h(
    "div.scale",
    {},
    [top, top / 2, 0].map((value) => h("span", {}, (isBytes ? bytes : compact)(value))),
  );
  const span = h(
    "div.span",
    {},
    h("span", {}, clock(times[0])),
    h("b", {}, pointed !== undefined && clock(times[at])),
    h("span", {}, clock(times[last])),
  );
  const legend = series.map(({ name, colour, values }) =>
    h("span", {}, h("i.dot", { class: colour }), name, h("b", {}, (isBytes ? bytes : count)(values[at]))),
  );
  return card(title, h("div.plot", {}, scale, drawing, span), h("div.legend", {}, legend));
}

/** @param {number | undefined} index */
function point(index) {
  if (index === pointed) return;
  pointed = index;
  redraw();
}

/**
 * The next figure of which the half is round too.
 * @param {number} value
 * @param {boolean} isBytes
 */
function roundUp(value, isBytes) {
  if (isBytes) return 2 ** Math.ceil(Math.log2(value));
  const step = 10 ** Math.floor(Math.log10(value));
  return step * ([1, 2, 4, 6, 8].find((factor) => factor * step >= value) ?? 10);
}
