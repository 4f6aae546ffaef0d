// A message's body, laid out for reading.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { t } from "./language.js";
import { callout } from "./parts.js";

const HEX_BYTES_MAX = 4096;
const HEX_LINE_BYTES = 16;
const COLOURED_CHARACTERS_MAX = 100_000;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/g;

/** @param {Message} message @param {boolean} isRaw */
export function bodyOf({ body, body_type, body_bytes, body_truncated, summary }, isRaw) {
  const isBinary = body_type === "bytes" || body_type === "unreadable";
  const isCut = body_truncated || (isBinary && body_bytes > HEX_BYTES_MAX);
  const text = isBinary ? hexDump(atob(body.base64)) : body_type === "text" ? body : JSON.stringify(body);
  return [
    (body_type === "java-object" || body_type === "unreadable") && h("p.call", {}, summary),
    body !== null && h("pre", { tabindex: 0 }, !isRaw && isJson(text) ? indented(text) : text),
    isCut &&
      callout(
        "notice",
        t(
          `This is not all of its ${bytes(body_bytes)}. An export has the whole.`,
          `消息体共 ${bytes(body_bytes)}，未完整显示。导出可获得全部内容。`,
        ),
      ),
  ];
}

/** @param {string} text */
export function isJson(text) {
  try {
    return text.length <= COLOURED_CHARACTERS_MAX && typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/**
 * Works on the text, so that numbers and the order of keys stay as they were sent.
 * @param {string} json
 */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, 40))}`;
  return (json.match(JSON_TOKEN) ?? []).map((token, index, tokens) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if ("{[,".includes(token)) return token + newLine();
    if ("}]".includes(token)) return newLine() + token;
    if (token === ":") return ": ";
    return h(
      "span",
      { class: tokens[index + 1] === ":" ? "violet" : token.startsWith('"') ? "green" : "orange" },
      token,
    );
  });
}

/** @param {string} binary A character for each byte. */
function hexDump(binary) {
  const lines = [];
  for (let offset = 0; offset < Math.min(binary.length, HEX_BYTES_MAX); offset += HEX_LINE_BYTES) {
    const line = binary.slice(offset, offset + HEX_LINE_BYTES);
    const hex = [...line].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
    lines.push(
      `${offset.toString(16).padStart(4, "0")}  ${hex.padEnd(HEX_LINE_BYTES * 3)} ${line.replace(/[^ -~]/g, ".")}`,
    );
  }
  return lines.join("\n");
}
