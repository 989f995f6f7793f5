// A tensor's values, to and from raw bytes and the lists of protobufjs and JSON.

export const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

export function toRaw({ dtype, values }) {
  if (dtype !== "BYTES") return bytesOf(values);
  const prefixed = (bytes) => [bytesOf(Uint32Array.of(bytes.length)), bytes];
  return Buffer.concat(values.flatMap((text) => prefixed(Buffer.from(text))));
}

export function fromRaw(dtype, bytes) {
  if (dtype !== "BYTES")
    return new { FP32: Float32Array, INT64: BigInt64Array }[dtype](new Uint8Array(bytes).buffer);
  const values = [];
  for (let at = 0; at < bytes.length; at += 4 + bytes.readUInt32LE(at))
    values.push(bytes.toString("utf8", at + 4, at + 4 + bytes.readUInt32LE(at)));
  return values;
}

export function toList({ dtype, values }) {
  if (dtype === "FP32") return values;
  return Array.from(values, dtype === "INT64" ? Number : (text) => Buffer.from(text));
}

/** A Float32Array rounds each number as Math.fround does. */
export function fromList(dtype, list) {
  if (dtype === "FP32") return new Float32Array(list);
  return dtype === "INT64" ? BigInt64Array.from(list, (value) => BigInt(`${value}`)) : list.map(String);
}

/** The dtype that a protocol's table gives this code. */
export function dtypeIn(table, code) {
  const dtype = Object.keys(table).find((key) => table[key].code === code);
  if (!dtype) throw new Error(`no workload has the dtype ${code}`);
  return dtype;
}
