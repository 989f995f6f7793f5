import { tooLarge } from "../../ir/error.js";
import { ItemCount } from "../../ir/item-count.js";
import type { Limits } from "../../ir/limits.js";
import { valueBytes } from "../../ir/operations/value-bytes.js";
import type { NamedValue, Value } from "../../ir/value.js";

const WHAT = "the reply, with each output repeated as often as it was asked for,";

/** Asking for an output again takes a few bytes, and the reply then holds all of it again. */
export function limitRepeats(outputs: readonly NamedValue[], { maxMessageBytes }: Limits): void {
  if (outputs.length < 2 || new Set<Value>(outputs.map(({ value }) => value)).size === outputs.length) return;
  const strings = new ItemCount("strings");
  let totalBytes = 0;
  for (const { value } of outputs) {
    if (value.kind === "tensor" && value.dtype === "string") strings.add(WHAT, value.data.length);
    totalBytes += valueBytes(value);
    if (totalBytes > maxMessageBytes) throw tooLarge(WHAT, maxMessageBytes);
  }
}
