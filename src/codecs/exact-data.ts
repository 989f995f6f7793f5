import { WIDTH } from "../ir/dtype.js";
import { invalid, tensorLabel } from "../ir/error.js";
import { elementCount, formatShape } from "../ir/tensor.js";
import type { Member } from "./safetensors/format.js";

/** Passes a tensor's bytes on, and throws as soon as they are known not to fit its dtype and shape. */
export async function* exactData(member: Member, data: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  const neededBytes = dataBytes(member);
  let seenBytes = 0;
  for await (const chunk of data) {
    const at = member.dtype === "bool" ? chunk.findIndex((byte) => byte > 1) : -1;
    if (at >= 0)
      throw invalid(
        `${tensorLabel(member.name)} is bool, but byte ${seenBytes + at} is ${chunk[at]}, not 0 or 1`,
      );
    seenBytes += chunk.length;
    if (seenBytes > neededBytes) break;
    yield chunk;
  }
  if (seenBytes === neededBytes) return;
  const found = seenBytes > neededBytes ? "more" : seenBytes;
  throw invalid(
    `${tensorLabel(member.name)} has shape ${formatShape(member.shape)}, which takes ${neededBytes} bytes of ${member.dtype}, but the upload has ${found}`,
  );
}

export function dataBytes({ dtype, shape }: Member): number {
  return elementCount(shape) * WIDTH[dtype];
}
