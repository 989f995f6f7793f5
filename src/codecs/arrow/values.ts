import { WIDTH } from "../../ir/dtype.js";
import { invalid, tensorLabel, unsupported } from "../../ir/error.js";
import type { Column } from "./column.js";
import { malformed } from "./flat-table.js";
import type { Frame, Message } from "./framing.js";

/** From Arrow's Message.fbs. */
const RECORD_BATCH = 3;
const BATCH = { length: 0, nodes: 1, buffers: 2, compression: 3 } as const;
const CODECS = ["LZ4", "ZSTD"];
/** Bits grow eightfold, so they are unpacked a little at a time. */
const UNPACK_BYTES = 2 ** 15;

/** The bytes of a column's values, as they come. `onBatch` gets each batch's rows before any of its values. */
export async function* valuesOf(
  name: string,
  column: Column,
  frames: AsyncIterable<Frame>,
  onBatch: (rows: number) => void,
): AsyncIterable<Uint8Array> {
  let skipBytes = 0;
  let leftBytes = 0;
  for await (const frame of frames) {
    if (!(frame instanceof Uint8Array)) {
      const { rows, offset } = readBatch(name, column, frame);
      onBatch(rows);
      skipBytes = offset;
      leftBytes = rows * (column.listSize ?? 1) * WIDTH[column.dtype];
      continue;
    }
    let rest = frame.subarray(skipBytes);
    skipBytes -= frame.length - rest.length;
    while (rest.length > 0 && leftBytes > 0) {
      const source = column.dtype === "bool" ? rest.subarray(0, UNPACK_BYTES) : rest;
      const values = (column.dtype === "bool" ? unpackBits(source) : source).subarray(0, leftBytes);
      rest = rest.subarray(source.length);
      leftBytes -= values.length;
      yield values;
    }
  }
}

function readBatch(
  name: string,
  { dtype, listSize }: Column,
  { type, header, bodyBytes }: Message,
): { rows: number; offset: number } {
  if (type !== RECORD_BATCH) throw malformed("a message after the schema is not a record batch");
  const compression = header.table(BATCH.compression);
  if (compression)
    throw unsupported(
      `${tensorLabel(name)} is Arrow data compressed with ${CODECS[compression.integer(0, 1)] ?? "an unknown codec"}; send it uncompressed`,
    );
  const nodes = header.pairs(BATCH.nodes);
  if (nodes.some(([, nulls]) => nulls > 0))
    throw invalid(`${tensorLabel(name)} has nulls, which a tensor cannot hold`);
  const rows = header.integer(BATCH.length, 8);
  const count = rows * (listSize ?? 1);
  const lengths = listSize === undefined ? [rows] : [rows, count];
  // Each node has a validity buffer, and the values come last.
  const [offset, sizeBytes] = header.pairs(BATCH.buffers)[lengths.length] ?? [0, -1];
  const neededBytes = dtype === "bool" ? Math.ceil(count / 8) : count * WIDTH[dtype];
  if (
    nodes.map(([length]) => length).join() !== lengths.join() ||
    sizeBytes < neededBytes ||
    offset + sizeBytes > bodyBytes
  )
    throw malformed(`a batch of ${tensorLabel(name)} does not hold the ${count} values that it claims`);
  return { rows, offset };
}

function unpackBits(bits: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(bits.length * 8);
  for (let i = 0; i < bytes.length; i++) bytes[i] = ((bits[i >> 3] as number) >> (i & 7)) & 1;
  return bytes;
}
