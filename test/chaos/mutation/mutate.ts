// Turns a valid request into a malformed one. Most changes keep the framing whole, to reach the code behind the parsers.
import { gzipSync } from "node:zlib";
import protobuf from "protobufjs";

/** `messages` is one body for HTTP, and the messages of the call for gRPC. */
export interface Sample {
  transport: "grpc" | "rest";
  method: string;
  path: string;
  headers: Record<string, string>;
  messages: Buffer[];
}

const WORDS = [
  "",
  "__proto__",
  "constructor",
  "x",
  "y",
  "x:0",
  "b64",
  "BYTES",
  "FP16",
  "INT64",
  "BOOL",
  "affine",
  "pair",
  "digits",
  "echo_string",
  "classification",
  "binary_data_size",
  "sequence_id",
  "\0",
  "\r\n",
  "\ud800",
  "../..",
  "%",
  "é".repeat(300),
];
const INTEGERS = [
  "0",
  "1",
  "2",
  "3",
  "7",
  "-1",
  "255",
  "65536",
  "2147483647",
  "4294967296",
  "1000000000000",
  "9007199254740993",
  "9223372036854775807",
];
const TOKENS = [
  ...INTEGERS,
  ...WORDS.map((word) => JSON.stringify(word)),
  ...[
    "null",
    "true",
    "[]",
    "{}",
    "[[]]",
    "1e999",
    "0.5",
    "NaN",
    "[1000000000000,0]",
    "[0,1000000000000]",
    '{"b64":"!"}',
  ],
  "[".repeat(2000) + "]".repeat(2000),
];
const HEADERS = [
  "content-encoding",
  "accept-encoding",
  "inference-header-content-length",
  "traceparent",
  "x-request-id",
  "authorization",
];
const HEADER_VALUES = [
  ...INTEGERS,
  "gzip",
  "deflate",
  "br",
  "",
  "multipart/form-data",
  "multipart/form-data; boundary=",
  "application/json",
];

export function frame(message: Buffer, flag = 0, length = message.length) {
  const head = Buffer.of(flag, 0, 0, 0, 0);
  head.writeUInt32BE(length, 1);
  return Buffer.concat([head, message]);
}

/** Each field with its tag, and the content of one that has a length. Undefined where the bytes are no message. */
function fieldsOf(bytes: Buffer) {
  const fields = [];
  try {
    for (const reader = protobuf.Reader.create(bytes); reader.pos < reader.len; ) {
      const start = reader.pos;
      const tag = reader.uint32();
      const content = (tag & 7) === 2 ? reader.bytes() : void reader.skipType(tag & 7, 0, tag >>> 3);
      fields.push({ tag, content, whole: bytes.subarray(start, reader.pos) });
    }
  } catch {
    return undefined;
  }
  return fields.length > 0 ? fields : undefined;
}

export function mutator(seed: number) {
  let state = seed;
  /** Marsaglia's xorshift32. */
  function below(limit: number) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * limit);
  }
  const pick = (list) => list[below(list.length)];
  const oneOf = (...choices) => pick(choices)();
  const write = (tag?: number) => (tag === undefined ? protobuf.Writer.create() : write().uint32(tag));

  function damage(bytes: Buffer) {
    const at = below(bytes.length);
    const splice = (removed: number, added = Buffer.alloc(0)) =>
      Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
    return oneOf(
      () => splice(1, Buffer.of(bytes[at] ^ (1 << below(8)))),
      () => splice(below(2), Buffer.of(below(256))),
      () => splice(4, Buffer.alloc(4, 0xff)),
      () => splice(1 + below(8)),
      () => splice(0, bytes.subarray(below(bytes.length))),
      () => bytes.subarray(0, at),
    );
  }

  /** Replaces a string, a number or an innermost list or object. */
  function inText(bytes: Buffer) {
    const text = bytes.toString("latin1");
    const found = pick([...text.matchAll(pick([/"[^"]*"/g, /-?\d[\d.e]*/g, /\[[^[\]]*\]/g, /\{[^{}]*\}/g]))]);
    if (!found) return damage(bytes);
    const end = found.index + found[0].length;
    return Buffer.concat([bytes.subarray(0, found.index), Buffer.from(pick(TOKENS)), bytes.subarray(end)]);
  }

  function inProtobuf(bytes: Buffer) {
    const fields = fieldsOf(bytes);
    if (!fields)
      return oneOf(
        () => damage(bytes),
        () => inText(bytes),
        () => Buffer.from(pick(WORDS)),
        () =>
          write()
            .int64(pick(INTEGERS))
            .int64(pick(INTEGERS.slice(0, 3)))
            .finish(),
      );
    const field = pick(fields);
    const number = (tag: number) =>
      write(tag & ~7)
        .int64(pick(INTEGERS))
        .finish();
    const changed = () =>
      field.content ? write(field.tag).bytes(inProtobuf(field.content)).finish() : number(field.tag);
    field.whole =
      below(4) > 0
        ? changed()
        : oneOf(
            () => Buffer.alloc(0),
            () => Buffer.concat(Array(pick([2, 3, 40])).fill(field.whole)),
            () => Buffer.concat([field.whole, number((1 + below(16)) << 3)]),
            () =>
              write(((1 + below(16)) << 3) | 2)
                .bytes(field.content ?? field.whole)
                .finish(),
          );
    return Buffer.concat(fields.map(({ whole }) => whole));
  }

  /** The first slash stays, so that the target is always a path on the server under test. */
  function inPath(path: string) {
    const word = pick([...path.matchAll(/\w+/g)]);
    const text = oneOf(
      () => encodeURIComponent(pick(WORDS).toWellFormed()),
      () => pick(INTEGERS),
      () => "%ff%",
    );
    return path.slice(0, word.index) + text + path.slice(word.index + word[0].length);
  }

  function mutateRest({ method, path, headers, messages: [valid] }: Sample) {
    const request = { method, path, headers: { ...headers }, body: valid };
    for (let count = 1 + below(2); count > 0; count--) {
      const roll = below(valid.length > 0 ? 20 : 5);
      if (roll < 2) request.path = inPath(path);
      else if (roll < 3) request.method = pick(["GET", "POST", "PUT", "DELETE"]);
      else if (roll < 5) request.headers[pick([...HEADERS, "content-type"])] = pick(HEADER_VALUES);
      else if (roll < 6) {
        request.headers["content-encoding"] = "gzip";
        request.body = damage(gzipSync(request.body));
      } else request.body = (roll < 10 ? damage : inText)(request.body);
    }
    return request;
  }

  function mutateGrpc({ method, path, headers, messages: valid }: Sample) {
    const messages = [...valid];
    for (let count = 1 + below(2); count > 0; count--) {
      const index = below(messages.length);
      messages[index] = (below(6) === 0 ? damage : inProtobuf)(messages[index]);
    }
    const request = { method, path, headers, body: Buffer.concat(messages.map((each) => frame(each))) };
    if (below(10) > 0) return request;
    const [first] = messages;
    return {
      ...request,
      ...oneOf(
        () => ({ path: inPath(path) }),
        () => ({ body: damage(request.body) }),
        () => ({ body: Buffer.concat([request.body, request.body]) }),
        () => ({ body: frame(first, 0, pick([first.length + 1, 2 ** 31, 2 ** 32 - 1])) }),
        () => ({ headers: { ...headers, "grpc-encoding": "gzip" }, body: frame(damage(gzipSync(first)), 1) }),
        () => ({ headers: { ...headers, [pick(HEADERS)]: pick(HEADER_VALUES) } }),
      ),
    };
  }

  return {
    pick,
    mutate: (sample: Sample) => (sample.transport === "grpc" ? mutateGrpc : mutateRest)(sample),
  };
}
