// Counts the objects that decoding a message would make, and charges for them, without making any.

import protobuf from "protobufjs";
import { ItemCount } from "../../ir/item-count.js";
import { charge, ITEM_BYTES } from "../../ir/memory/charge.js";
import { ITEMS_AT_ONCE } from "../../ir/slices/loops.js";
import type { Work } from "../../ir/slices/work.js";
import { packedCount } from "./packed-array.js";
import { LENGTH_DELIMITED } from "./packed-fields.js";

export const MAP_VALUE = 2;
const WHAT = "the message";
/** What so short a message decodes to is within the fixed charge of a call. */
export const UNCOUNTED_BYTES = 256;

/** One pass over a message, and what it has counted so far. */
interface Walk {
  readonly bytes: Uint8Array;
  readonly reader: protobuf.Reader;
  readonly items: ItemCount;
  messages: number;
  fields: number;
}

/**
 * An item is a string, a nested message, a map entry or a dimension. A run of tensor data is one, however long. Gives the
 * number of fields on the wire, at any depth.
 */
export function* limitingItems(type: protobuf.Type, bytes: Uint8Array): Work<number> {
  const walk = {
    bytes,
    reader: protobuf.Reader.create(bytes),
    items: new ItemCount(),
    messages: 0,
    fields: 0,
  };
  yield* walking(walk, type, bytes.length, 0);
  // A message has lists and maps of its own, so it is charged as two items.
  charge((walk.items.count + walk.messages) * ITEM_BYTES);
  return walk.fields;
}

/** `within` is a message's type, or the map that the span is an entry of. */
function* walking(
  walk: Walk,
  within: protobuf.Type | protobuf.Field,
  end: number,
  depth: number,
): Work<void> {
  if (depth > protobuf.Reader.recursionLimit) throw new Error("max depth exceeded");
  const { bytes, reader, items } = walk;
  const isEntry = !(within instanceof protobuf.Type);
  while (reader.pos < end) {
    if (++walk.fields % ITEMS_AT_ONCE === 0) yield;
    const tag = reader.uint32();
    const id = tag >>> 3;
    const wireType = tag & 7;
    const field = isEntry ? (id === MAP_VALUE ? within : undefined) : within.fieldsById[id];
    if (!field || wireType !== LENGTH_DELIMITED) {
      if (field && isNumberList(field)) items.add(WHAT);
      reader.skipType(wireType, 0, id);
      continue;
    }
    const length = reader.uint32();
    const start = reader.pos;
    reader.skip(length);
    const fieldEnd = reader.pos;
    items.add(WHAT, isNumberList(field) ? packedCount([bytes.subarray(start, fieldEnd)], "int64") : 1);
    const nested = field.map && !isEntry ? field : field.resolvedType;
    if (!nested || nested instanceof protobuf.Enum) continue;
    walk.messages++;
    if (length === 0) continue;
    reader.pos = start;
    yield* walking(walk, nested, fieldEnd, nested === field ? depth : depth + 1);
  }
  if (reader.pos > end) throw new Error("a field runs past the end of its message");
}

/** Tensor data is declared as bytes, so these are the lists that become arrays of numbers. */
function isNumberList(field: protobuf.Field): boolean {
  return (
    field.repeated &&
    (field.resolvedType
      ? field.resolvedType instanceof protobuf.Enum
      : !field.bytes && field.type !== "string")
  );
}
