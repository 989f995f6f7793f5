// A .npz file is a zip archive with one NAME.npy for each tensor. Record layouts follow PKWARE's APPNOTE.TXT, section 4.3.
import { crc32, inflateRawSync } from "node:zlib";
import { bytesOf } from "../ir/bytes.js";
import { invalid, quote, tensorLabel, tooLarge } from "../ir/error.js";
import { limitCount, MAX_TENSORS } from "../ir/item-count.js";
import type { Limits } from "../ir/limits.js";
import type { Tensor } from "../ir/tensor.js";
import type { NamedValue } from "../ir/value.js";
import { readNpy, writeNpy } from "./npy.js";

const LOCAL = { magic: 0x04034b50, bytes: 30 };
const CENTRAL = { magic: 0x02014b50, bytes: 46 };
const END = { magic: 0x06054b50, bytes: 22 };
const STORED = 0;
const DEFLATED = 8;
const ENCRYPTED_FLAG = 1;
const UTF8_FLAG = 0x800;
const ZIP64_EXTRA = 1;
const IN_ZIP64_EXTRA = 0xffffffff;
const VERSION = 20;
/** 1980-01-01, the first day that a zip file can state. */
const DATE = 0x21;
const SUFFIX = ".npy";

interface Entry {
  readonly name: string;
  readonly method: number;
  readonly crc: number;
  readonly sizeBytes: number;
  readonly packed: Uint8Array;
}

export function readNpz(file: Uint8Array, limits: Limits): NamedValue<Tensor>[] {
  const entries = readEntries(bytesOf(file));
  if (entries.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) > limits.maxMessageBytes)
    throw tooLarge("the unpacked archive", limits.maxMessageBytes);
  return entries.map((entry) => ({ name: entry.name, value: readNpy(entry.name, unpack(entry), limits) }));
}

/** A stored archive, as `numpy.savez` writes, in pieces that share the tensors' memory. */
export function writeNpz(tensors: readonly NamedValue<Tensor>[]): Uint8Array[] {
  const members: Uint8Array[] = [];
  const directory: Uint8Array[] = [];
  let offset = 0;
  for (const { name, value } of tensors) {
    const path = Buffer.from(name + SUFFIX);
    // Python's zipfile cuts a name at its first NUL.
    if (name.includes("\0") || path.length > 0xffff)
      throw invalid(`${tensorLabel(name)} has a name that a .npz file cannot hold`);
    const chunks = writeNpy(value);
    const sizeBytes = lengthOf(chunks);
    const crc = chunks.reduce((sum, chunk) => (chunk.length > 0 ? crc32(chunk, sum) : sum), 0);
    const shared = [
      u16(VERSION, UTF8_FLAG, STORED, 0, DATE),
      u32(crc, sizeBytes, sizeBytes),
      u16(path.length, 0),
    ];
    directory.push(
      Buffer.concat([u32(CENTRAL.magic), u16(VERSION), ...shared, u16(0, 0, 0), u32(0, offset), path]),
    );
    members.push(Buffer.concat([u32(LOCAL.magic), ...shared, path]), ...chunks);
    offset += LOCAL.bytes + path.length + sizeBytes;
  }
  const { length } = tensors;
  return [
    ...members,
    ...directory,
    u32(END.magic),
    u16(0, 0, length, length),
    u32(lengthOf(directory), offset),
    u16(0),
  ];
}

/** Sizes come from the directory: NumPy leaves those of the local headers to a zip64 extra, or to a trailer. */
function readEntries(file: Buffer): Entry[] {
  const end = recordAt(file, file.lastIndexOf(u32(END.magic), -END.bytes), END);
  const count = end.readUInt16LE(10);
  limitCount("the archive", count, "tensors", MAX_TENSORS);
  const entries = new Map<string, Entry>();
  let at = end.readUInt32LE(16);
  const directoryEnd = at + end.readUInt32LE(12);
  while (entries.size < count) {
    const header = recordAt(file, at, CENTRAL);
    const extraAt = at + CENTRAL.bytes + header.readUInt16LE(28);
    const commentAt = extraAt + header.readUInt16LE(30);
    const path = file.toString("utf8", at + CENTRAL.bytes, extraAt);
    const name = path.slice(0, -SUFFIX.length);
    if (!path.endsWith(SUFFIX))
      throw invalid(`the archive holds ${quote(path)}, which is not a ${SUFFIX} file`);
    if (entries.has(name)) throw invalid(`the archive holds ${quote(path)} twice`);
    if (header.readUInt16LE(8) & ENCRYPTED_FLAG) throw invalid(`${tensorLabel(name)} is encrypted`);
    const wide = zip64Values(file.subarray(extraAt, commentAt));
    const [sizeBytes, packedBytes, localAt] = [24, 20, 42]
      .map((field) => header.readUInt32LE(field))
      .map((value) => (value === IN_ZIP64_EXTRA ? (wide.shift() ?? value) : value)) as [
      number,
      number,
      number,
    ];
    const local = recordAt(file, localAt, LOCAL);
    const dataAt = localAt + LOCAL.bytes + local.readUInt16LE(26) + local.readUInt16LE(28);
    // No checksum covers the name, but it is stated twice.
    if (file.toString("utf8", localAt + LOCAL.bytes, localAt + LOCAL.bytes + local.readUInt16LE(26)) !== path)
      throw damaged();
    const packed = file.subarray(dataAt, dataAt + packedBytes);
    entries.set(name, {
      name,
      method: header.readUInt16LE(10),
      crc: header.readUInt32LE(16),
      sizeBytes,
      packed,
    });
    at = commentAt + header.readUInt16LE(32);
  }
  if (at !== directoryEnd) throw damaged();
  return [...entries.values()];
}

function damaged(): Error {
  return invalid("it is not a .npz archive, or it is damaged or cut short");
}

function recordAt(file: Buffer, at: number, { magic, bytes }: typeof END): Buffer {
  if (at < 0 || at + bytes > file.length || file.readUInt32LE(at) !== magic) throw damaged();
  return file.subarray(at, at + bytes);
}

function zip64Values(extras: Buffer): number[] {
  for (let at = 0; at + 4 <= extras.length; at += 4 + extras.readUInt16LE(at + 2)) {
    if (extras.readUInt16LE(at) !== ZIP64_EXTRA) continue;
    const data = extras.subarray(at + 4, at + 4 + extras.readUInt16LE(at + 2));
    return Array.from({ length: data.length >> 3 }, (_, index) => Number(data.readBigUInt64LE(index * 8)));
  }
  return [];
}

function unpack({ name, method, crc, sizeBytes, packed }: Entry): Uint8Array {
  if (method !== STORED && method !== DEFLATED)
    throw invalid(
      `${tensorLabel(name)} is packed by zip method ${method}; only stored and deflated files are read`,
    );
  const data = method === STORED ? packed : inflated(packed, sizeBytes);
  if (data?.length !== sizeBytes || crc32(data) !== crc)
    throw invalid(
      `${tensorLabel(name)} is damaged: it does not have the size and checksum that the archive states`,
    );
  return data;
}

function inflated(packed: Uint8Array, maxOutputLength: number): Uint8Array | undefined {
  try {
    return inflateRawSync(packed, { maxOutputLength });
  } catch {
    return undefined;
  }
}

function lengthOf(chunks: readonly Uint8Array[]): number {
  return chunks.reduce((sum, { length }) => sum + length, 0);
}

function u16(...values: number[]): Buffer {
  return bytesOf(Uint16Array.from(values));
}

function u32(...values: number[]): Buffer {
  return bytesOf(Uint32Array.from(values));
}
