// Most strings are ASCII that JSON holds as it is. This finds where such text ends.
import { BACKSLASH, QUOTE, SPACE } from "./ascii.js";

export function viewOf({ buffer, byteOffset, length }: Uint8Array): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Whether a JSON string holds the byte as it is, and it is ASCII, as most are. */
export function isPlain(byte: number): boolean {
  return byte >= SPACE && byte <= 0x7f && byte !== QUOTE && byte !== BACKSLASH;
}

/** The place of the first byte that is not plain, or `end`. It looks at four bytes at a time. */
export function plainEnd(view: DataView, start: number, end: number): number {
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true);
    // A subtraction sets the high bit of a byte that it takes below zero, and no bit before the first such byte. Each
    // mask is one byte four times. They are literals because V8 loads a module's constants anew in each round.
    const isLow = word - 0x20202020;
    const isQuote = (word ^ 0x22222222) - 0x01010101;
    const isBackslash = (word ^ 0x5c5c5c5c) - 0x01010101;
    const found = (word | isLow | isQuote | isBackslash) & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  while (at < end && isPlain(view.getUint8(at))) at++;
  return at;
}
