import { joinBytes } from "../../ir/bytes.js";
import type { Limits } from "../../ir/limits.js";
import { numericTensor } from "../../ir/tensor.js";
import { type NamedTensor, PREFIX_BYTES } from "./format.js";
import { checkFileLength, type Header, headerLength, readHeader } from "./header.js";

/** The tensors of a whole file, as views of it. */
export function readSafetensors(file: Uint8Array, limits: Limits): NamedTensor[] {
  const header = readHeader(file, limits);
  checkFileLength(header, file.length);
  return header.entries.map(({ name, dtype, shape, range }) => ({
    name,
    value: numericTensor(name, dtype, shape, file.subarray(range.start, range.end)),
  }));
}

/** Passes a file on unchanged, holding only its header, and throws as soon as it is known to be malformed. */
export async function* checkSafetensors(
  chunks: AsyncIterable<Uint8Array>,
  limits: Limits,
): AsyncIterable<Uint8Array> {
  const start: Uint8Array[] = [];
  let seenBytes = 0;
  let headerBytes: number | undefined;
  let header: Header | undefined;
  for await (const chunk of chunks) {
    seenBytes += chunk.length;
    if (!header) {
      start.push(chunk);
      if (seenBytes >= PREFIX_BYTES) headerBytes ??= headerLength(joinBytes(start), limits);
      if (headerBytes !== undefined && seenBytes >= headerBytes)
        header = readHeader(joinBytes(start.splice(0)), limits);
    }
    if (header && seenBytes > header.fileBytes) break;
    yield chunk;
  }
  checkFileLength(header ?? readHeader(joinBytes(start), limits), seenBytes);
}
