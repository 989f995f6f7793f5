import { CLOSE_LIST, CLOSE_OBJECT, COLON } from "../../../codecs/json/ascii.js";
import { NumberToken } from "../../../codecs/json/number-token.js";
import { readString } from "../../../codecs/json/read-string.js";
import { Scanner } from "../../../codecs/json/scanner.js";
import { bytesOf } from "../../../ir/bytes.js";
import { FerryError } from "../../../ir/error.js";
import { STEP, type Work } from "../work.js";

/** A number written without a fraction or an exponent is a bigint, and a string is its bytes. */
export type JsonTree = null | boolean | number | bigint | Buffer | JsonTree[] | Map<string, JsonTree>;

/** Bounds the recursion here and in whatever walks the tree. */
const MAX_DEPTH = 200;

interface Reading {
  readonly scanner: Scanner;
  readonly token: NumberToken;
  pausedAt: number;
}

/** Unlike JsonNode, this can pause inside a long list. Undefined for what is not JSON, repeats a key or nests too deeply. */
export function* readJsonTree(bytes: Uint8Array): Work<JsonTree | undefined> {
  const scanner = new Scanner(bytesOf(bytes), 0, bytes.length, "the document");
  try {
    const tree = yield* read({ scanner, token: new NumberToken(), pausedAt: 0 }, 0);
    scanner.expectEnd();
    return tree;
  } catch (error) {
    if (error instanceof FerryError) return undefined;
    throw error;
  }
}

function* read(reading: Reading, depth: number): Work<JsonTree> {
  const { scanner, token } = reading;
  if (depth > MAX_DEPTH) throw scanner.malformed("it nests too deeply", scanner.at);
  if (scanner.at - reading.pausedAt > STEP) {
    reading.pausedAt = scanner.at;
    yield;
  }
  switch (scanner.kind()) {
    case "null":
      scanner.word("null");
      return null;
    case "boolean":
      return scanner.boolean();
    case "string":
      return readString(scanner);
    case "number":
      return token.scan(scanner).integer && Number.isFinite(token.toFloat64())
        ? BigInt(token.text())
        : token.toFloat64();
    case "array": {
      const items: JsonTree[] = [];
      scanner.at++;
      for (let more = !scanner.take(CLOSE_LIST); more; more = scanner.more(CLOSE_LIST))
        items.push(yield* read(reading, depth + 1));
      return items;
    }
    case "object": {
      const members = new Map<string, JsonTree>();
      scanner.at++;
      for (let more = !scanner.take(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
        const key = readString(scanner).toString();
        if (members.has(key)) throw scanner.malformed("a key comes twice", scanner.at);
        scanner.expect(COLON);
        members.set(key, yield* read(reading, depth + 1));
      }
      return members;
    }
  }
}

export function isNumber(tree: JsonTree | undefined): tree is number | bigint {
  return typeof tree === "number" || typeof tree === "bigint";
}
