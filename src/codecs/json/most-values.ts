import { copyBytes } from "../../ir/bytes.js";
import { kernel } from "./kernel.js";
import type { JsonNode } from "./node.js";

const MIN_COUNTED_BYTES = 2048;

/** A value takes a byte and its comma at least. */
export function mostValues(node: JsonNode): number {
  return Math.ceil(node.sizeBytes / 2);
}

/** A bound that is exact for a long list of numbers, since spare room in a large buffer sets off collections. */
export function countValues(node: JsonNode): number {
  if (node.sizeBytes < MIN_COUNTED_BYTES) return mostValues(node);
  const { functions, memory, textAt, textBytes } = kernel();
  const text = node.raw();
  let commas = 0;
  for (let start = 0; start < text.length; start += textBytes) {
    const end = Math.min(start + textBytes, text.length);
    copyBytes(text, start, end, memory, textAt);
    commas += functions.countCommas(end - start);
  }
  return Math.min(commas + 1, mostValues(node));
}
