/** Controls, line separators and direction overrides, with which a name could forge a line or drive the terminal. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const BARE = /^[\w./:@-]+$/;

/** JSON escapes only the first 32 controls. These escapes keep a JSON line valid. */
export function escapeControls(text: string): string {
  return text.replace(UNPRINTABLE, (found) =>
    found
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
}

/** A JSON log line as `12:00:00.000 WARN  message key=value`. */
export function plainLine(json: string): string {
  const { time, level, msg, ...fields } = JSON.parse(json);
  const pairs = Object.entries(fields).map(
    ([key, value]) =>
      `${key}=${typeof value === "string" && BARE.test(value) ? value : JSON.stringify(value)}`,
  );
  return [time.slice(11, 23), level.toUpperCase().padEnd(5), msg, ...pairs].join(" ");
}
