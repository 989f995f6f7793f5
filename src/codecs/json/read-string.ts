import { isUtf8 } from "node:buffer";
import { BACKSLASH, CLOSE_OBJECT, COLON, OPEN_OBJECT, QUOTE, SPACE } from "./ascii.js";
import type { Scanner } from "./scanner.js";

/** Takes a string and gives its UTF-8 bytes, as a view where it has no escapes. */
export function readString(scanner: Scanner): Buffer {
  scanner.peek();
  const start = scanner.at;
  scanner.skipString();
  const content = scanner.bytes.subarray(start + 1, scanner.at - 1);
  let escaped = false;
  let bitsSeen = 0;
  for (let i = 0; i < content.length; i++) {
    const byte = content[i] as number;
    if (byte < SPACE)
      throw scanner.malformed("a control character in a string must be escaped", start + 1 + i);
    if (byte === BACKSLASH) escaped = true;
    bitsSeen |= byte;
  }
  if (bitsSeen > 0x7f && !isUtf8(content)) throw scanner.malformed("the string is not valid UTF-8", start);
  if (!escaped) return content;
  let text: string;
  try {
    text = JSON.parse(scanner.bytes.toString("utf8", start, scanner.at));
  } catch {
    throw scanner.malformed("the string has a bad escape", start);
  }
  if (!text.isWellFormed()) throw scanner.malformed("the string has a lone surrogate", start);
  return Buffer.from(text);
}

/** Takes an object up to its string if it starts like `{"b64": "..."}`. */
export function enterBase64Object(scanner: Scanner): boolean {
  return (
    scanner.take(OPEN_OBJECT) &&
    scanner.peek() === QUOTE &&
    readString(scanner).toString() === "b64" &&
    scanner.take(COLON) &&
    scanner.peek() === QUOTE
  );
}

/** Takes `{"b64": "..."}` and gives its text, still encoded. Undefined for any other value. */
export function readBase64Object(scanner: Scanner): string | undefined {
  if (!enterBase64Object(scanner)) return undefined;
  const text = readString(scanner).toString("latin1");
  return scanner.take(CLOSE_OBJECT) ? text : undefined;
}

/** The standard alphabet, with its padding or without. Node's decoder skips what it does not know, hence the check. */
export function decodeBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64");
  const padded = bytes.toString("base64");
  return text === padded || text === padded.slice(0, Math.ceil((bytes.length * 4) / 3)) ? bytes : undefined;
}
