import type { Member } from "../../codecs/safetensors/format.js";
import { checkSafetensors } from "../../codecs/safetensors/read.js";
import { writeHeader, writeSafetensors } from "../../codecs/safetensors/write.js";
import { WIDTH } from "../../ir/dtype.js";
import { invalid, tensorLabel, tooLarge } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { elementCount, formatShape, numericTensor } from "../../ir/tensor.js";
import { transpose } from "../../ir/transpose.js";
import { collect } from "./chunks.js";
import { decodeFormat, decodeMember, isColumnMajor } from "./tensor.js";
import type { PutTensorRequest, TensorMetadata } from "./wire.js";

/** The safetensors file to store for an upload. It throws before it ends unless the upload is whole. */
export async function* uploadedFile(
  messages: AsyncIterable<PutTensorRequest>,
  limits: Limits,
): AsyncIterable<Uint8Array> {
  const iterator = messages[Symbol.asyncIterator]();
  const first = await iterator.next();
  if (first.done || !first.value.metadata) throw invalid("an upload must start with a metadata message");
  yield* toFile(first.value.metadata, dataOf({ [Symbol.asyncIterator]: () => iterator }), limits);
}

async function* dataOf(messages: AsyncIterable<PutTensorRequest>): AsyncIterable<Uint8Array> {
  for await (const { metadata, chunk } of messages) {
    if (metadata) throw invalid("an upload has one metadata message, but a second came");
    if (chunk?.length) yield chunk;
  }
}

async function* toFile(
  metadata: TensorMetadata,
  data: AsyncIterable<Uint8Array>,
  limits: Limits,
): AsyncIterable<Uint8Array> {
  const columnMajor = isColumnMajor(metadata);
  if (decodeFormat(metadata.format, metadata.dtype ? "RAW" : "SAFETENSORS") === "SAFETENSORS") {
    if (columnMajor) throw invalid("a safetensors file is row-major; send COLUMN_MAJOR data as RAW");
    yield* checkSafetensors(data, limits);
    return;
  }
  const member = decodeMember(metadata, limits);
  if (columnMajor) {
    yield* await transposedFile(member, data, limits);
  } else {
    yield writeHeader([member]);
    yield* exactData(member, data);
  }
}

/** The one upload that is held whole, because its first row is spread over all of its bytes. */
async function transposedFile(
  member: Member,
  data: AsyncIterable<Uint8Array>,
  limits: Limits,
): Promise<Uint8Array[]> {
  const { name, dtype, shape } = member;
  const what = `${tensorLabel(name)}, which is column-major,`;
  if (dataBytes(member) > limits.maxMessageBytes) throw tooLarge(what, limits.maxMessageBytes);
  const reversed = numericTensor(
    name,
    dtype,
    shape.toReversed(),
    await collect(exactData(member, data), what, limits),
  );
  return writeSafetensors([{ name, value: transpose(reversed, [...shape.keys()].reverse()) }]);
}

async function* exactData(member: Member, data: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  const neededBytes = dataBytes(member);
  let seenBytes = 0;
  for await (const chunk of data) {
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

function dataBytes({ dtype, shape }: Member): number {
  return elementCount(shape) * WIDTH[dtype];
}
