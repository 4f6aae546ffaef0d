// Each phrase is written in both languages where it is used, as the broker's own sentences are.

export const language = (localStorage.getItem("language") ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";

/** @param {string} english @param {string} chinese */
export const t = (english, chinese) => (language === "en" ? english : chinese);

export function switchLanguage() {
  localStorage.setItem("language", t("zh-CN", "en"));
  location.reload();
}
