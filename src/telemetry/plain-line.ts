const BARE = /^[\w./:@-]+$/;

/** A JSON log line as `12:00:00.000 WARN  message key=value`. */
export function plainLine(json: string): string {
  const { time, level, msg, ...fields } = JSON.parse(json);
  const pairs = Object.entries(fields).map(
    ([key, value]) =>
      `${key}=${typeof value === "string" && BARE.test(value) ? value : JSON.stringify(value)}`,
  );
  return [time.slice(11, 23), level.toUpperCase().padEnd(5), msg, ...pairs].join(" ");
}
