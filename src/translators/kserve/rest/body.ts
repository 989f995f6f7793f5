// The body of an infer request or reply: a JSON document, then the tensors of the binary extension end to end.

import {
  carriedParameters,
  NO_PARAMETERS,
  parameterLabel,
  readParameters,
} from "../../../codecs/call-parameters.js";
import { type JsonNode, parseJson } from "../../../codecs/json/node.js";
import { type ReadOptions, readFlat, readTensor } from "../../../codecs/json/read-tensor.js";
import { JsonWriter } from "../../../codecs/json/writer.js";
import type { CallContext } from "../../../ir/backend.js";
import { bytesOf } from "../../../ir/bytes.js";
import { WIDTH } from "../../../ir/dtype.js";
import { invalid, quote, tensorLabel } from "../../../ir/error.js";
import { ItemCount } from "../../../ir/item-count.js";
import { toTensor } from "../../../ir/operations/to-tensor.js";
import { elementCount, formatShape, type Tensor } from "../../../ir/tensor.js";
import type { NamedValue, Parameter, Parameters } from "../../../ir/value.js";
import { JSON_HEADERS } from "../../../transport/http/api.js";
import {
  DATATYPE,
  decodeHead,
  decodeRaw,
  encodeRaw,
  isOpen,
  settledShape,
  type TensorHead,
} from "../tensor.js";
import type { TensorMetadata } from "../wire.js";

const JSON_LENGTH_HEADER = "inference-header-content-length";

export type Fields = ReadonlyMap<string, JsonNode>;

export interface ReceivedBody {
  readonly headers: CallContext["headers"];
  readonly body: Uint8Array;
}

export interface EncodedBody {
  readonly headers: Readonly<Record<string, string>>;
  readonly body: readonly Uint8Array[];
}

/** How many of the body's bytes are JSON. Content-Type says nothing: clients omit it, and OVMS misstates it. */
export function jsonLength({ headers, body }: ReceivedBody): number {
  if (headers[JSON_LENGTH_HEADER] === undefined) return body.length;
  const stated = String(headers[JSON_LENGTH_HEADER]);
  if (!/^\d+$/.test(stated) || Number(stated) > body.length)
    throw invalid(
      `Inference-Header-Content-Length is ${quote(stated)}; it must be a number from 0 to the body's ${body.length} bytes`,
    );
  return Number(stated);
}

export function required(fields: Fields, key: string, owner: string): JsonNode {
  const node = fields.get(key);
  if (!node) throw invalid(`${owner} has no ${quote(key)}`);
  return node;
}

export function readTensorMetadata(fields: Fields, what: string): TensorMetadata {
  const name = required(fields, "name", what).string(`${what}.name`);
  const owner = tensorLabel(name);
  return {
    name,
    datatype: required(fields, "datatype", owner).string(`"datatype" of ${owner}`),
    shape: required(fields, "shape", owner)
      .items(`"shape" of ${owner}`)
      .map((size) => size.number(`a dimension of ${owner}`)),
  };
}

export function readBody(
  received: ReceivedBody,
  list: "inputs" | "outputs",
  options: ReadOptions,
): { fields: Fields; tensors: NamedValue[] } {
  const length = jsonLength(received);
  const fields = parseDocument(received, length).fields("the body");
  const strings = new ItemCount("strings");
  let rest = received.body.subarray(length);

  function takeBinary(head: TensorHead, size: Parameter | undefined): Tensor {
    const owner = tensorLabel(head.name);
    if (size === undefined && rest.length === 0 && elementCount(head.shape) !== 0)
      throw invalid(`${owner} has no "data"`);
    if (size !== undefined && (typeof size !== "bigint" || size < 0n))
      throw invalid(`${parameterLabel("binary_data_size", owner)} must be a number of bytes`);
    const bytes = size === undefined ? impliedSize(head, rest.length) : Number(size);
    if (bytes > rest.length)
      throw invalid(
        `${owner} needs ${bytes} bytes of binary data, but only ${rest.length} are left after the JSON, whose length Inference-Header-Content-Length gives`,
      );
    const raw = rest.subarray(0, bytes);
    rest = rest.subarray(bytes);
    return decodeRaw(head, raw, strings);
  }

  const tensors = required(fields, list, "the body")
    .items(quote(list))
    .map((node, index): NamedValue => {
      const place = `${list}[${index}]`;
      const tensor = node.fields(place);
      const head = decodeHead(readTensorMetadata(tensor, place), options.limits);
      const { name } = head;
      const owner = tensorLabel(name);
      const all = readParameters(tensor, owner);
      const parameters = carriedParameters(all, owner);
      const [data, size] = [tensor.get("data"), all.get("binary_data_size")];
      if (data && size !== undefined) throw invalid(`${owner} has both "data" and "binary_data_size"`);
      return {
        name,
        value: data ? readData(head, data, options) : takeBinary(head, size),
        parameters,
      };
    });
  if (rest.length > 0) throw invalid(`the body ends with ${rest.length} bytes that belong to no tensor`);
  return { fields, tensors };
}

/** Without the header, binary data reads as bad JSON, and an error about that would hide the cause. */
function parseDocument({ headers, body }: ReceivedBody, length: number): JsonNode {
  try {
    return parseJson(body.subarray(0, length));
  } catch (error) {
    if (headers[JSON_LENGTH_HEADER] !== undefined) throw error;
    const document = bytesOf(parseJson(body, { allowTrailing: true }).raw());
    const lacksData = document.includes('"datatype"') && !document.includes('"data"');
    if (!lacksData && !document.includes('"binary_data_size"')) throw error;
    throw invalid(
      "the body goes on after its JSON; binary data needs the Inference-Header-Content-Length header, which is missing",
    );
  }
}

function readData(head: TensorHead, data: JsonNode, options: ReadOptions): Tensor {
  const { name, dtype, shape } = head;
  // MLServer's clients give a bare string its length as the shape.
  if (dtype === "string" && data.kind === "string" && Math.abs(elementCount(shape)) !== 1)
    return readFlat(name, data, dtype, [1], options);
  if (!isOpen(head)) return readFlat(name, data, dtype, shape, options);
  const tensor = readTensor(name, data, dtype, options);
  return { ...tensor, shape: settledShape(head, () => elementCount(tensor.shape)) };
}

/** OVMS lets its clients leave the size out, and leaves it out itself for an empty output. */
function impliedSize(head: TensorHead, restBytes: number): number {
  const { name, dtype, shape } = head;
  if (isOpen(head))
    throw invalid(`${tensorLabel(name)} has shape ${formatShape(shape)}, so it needs "binary_data_size"`);
  const count = elementCount(shape);
  if (dtype !== "string") return count * WIDTH[dtype];
  return count === 0 ? 0 : restBytes;
}

/** Adds a member to an object that already has one. Empty parameters are left out. */
export function writeParameters(json: JsonWriter, parameters: Parameters = NO_PARAMETERS): void {
  if (parameters.size === 0) return;
  for (const [index, [key, value]] of [...parameters].entries())
    json
      .text(index === 0 ? ',"parameters":{' : ",")
      .string(key)
      .text(":")
      .parameter(value);
  json.text("}");
}

/** `writeRest` adds the document's other members, each after a comma. */
export function writeBody(
  list: "inputs" | "outputs",
  values: readonly NamedValue[],
  isBinary: (name: string) => boolean,
  writeRest: (json: JsonWriter) => void,
  nanAsNull = false,
): EncodedBody {
  const json = new JsonWriter().text(`{"${list}":[`);
  const raws: Uint8Array[] = [];
  for (const [index, value] of values.entries()) {
    const { name, parameters } = value;
    const tensor = toTensor(value);
    json.text(index === 0 ? '{"name":' : ',{"name":').string(name);
    json.text(`,"shape":${formatShape(tensor.shape)},"datatype":"${DATATYPE[tensor.dtype]}"`);
    if (isBinary(name)) {
      const raw = encodeRaw(tensor);
      raws.push(raw);
      writeParameters(json, new Map(parameters).set("binary_data_size", BigInt(raw.length)));
    } else {
      writeParameters(json, parameters);
      json.text(',"data":').tensor(name, tensor, { flat: true, nanAsNull, notText });
    }
    json.text("}");
  }
  writeRest(json.text("]"));
  const document = json.text("}").finish();
  if (raws.length === 0) return { headers: JSON_HEADERS, body: document };
  const length = document.reduce((sum, chunk) => sum + chunk.length, 0);
  return {
    headers: { "content-type": "application/octet-stream", [JSON_LENGTH_HEADER]: String(length) },
    body: [...document, ...raws],
  };
}

/** BYTES in JSON are plain text: the protocol has no base64 form. */
function notText(name: string, position: number): Error {
  return invalid(
    `element ${position} of ${tensorLabel(name)} is not UTF-8, so JSON cannot carry it; that takes the binary tensor extension (binary_data) or gRPC`,
  );
}
