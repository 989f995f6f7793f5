import { dirname } from "node:path";
import { parseJson } from "../../codecs/json/node.js";
import { inEditorTerms } from "../../codecs/json-place.js";
import type { InferRequest, InferResponse, RequestedOutput, Sequence, ServedBy } from "../../ir/call.js";
import { type ErrorCode, invalid, quote, STATUS_CODES } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import type { Reply } from "./case.js";
import { defined, Field } from "./field.js";
import { FORMAT_NAME, FORMAT_VERSIONS, type WiredCase } from "./format.js";
import { readCaseFile, reasonOf } from "./read-file.js";
import { readExchange, readPeer } from "./read-wire.js";
import { readParameters, ValueReader } from "./value-reader.js";

const [PLAIN, NEWEST] = Object.values(FORMAT_VERSIONS).map((version) => `${FORMAT_NAME}/${version}`);
const ERROR_CODES = STATUS_CODES.slice(1) as ErrorCode[];
const SERVED_BY: readonly ServedBy[] = ["upstream", "fallback", "embedded", "canary"];

/** A mistake rejects with an error that names the file and the key. */
export async function loadCase(name: string, file: string, limits: Limits): Promise<WiredCase> {
  let bytes: Buffer = Buffer.alloc(0);
  try {
    bytes = readCaseFile(file, limits);
    return await readCase(name, new Field(parseJson(bytes)), new ValueReader(dirname(file), limits));
  } catch (error) {
    throw invalid(`${file}: ${inEditorTerms(reasonOf(error), bytes)}`);
  }
}

async function readCase(name: string, root: Field, reader: ValueReader): Promise<WiredCase> {
  // The version is checked before the keys, since a newer version has keys that this one does not know.
  checkFormat(root);
  const top = root.section([
    "format",
    "comment",
    "request",
    "response",
    "error",
    "candidate",
    "latencyMs",
    "peer",
    "wire",
  ]);
  const request = await readRequest(top.need("request"), reader);
  const candidate = top.get("candidate")?.section(["response", "error"]);
  return defined({
    name,
    request,
    expected: await readReply(top.either("response", "error"), reader),
    candidate: candidate && (await readReply(candidate.either("response", "error"), reader)),
    latencyMs: top.get("latencyMs")?.number(),
    peer: readPeer(top.get("peer")),
    wire: top.get("wire")?.items().map(readExchange),
  });
}

function checkFormat(root: Field): void {
  const field = root.peek("format");
  if (!field) throw root.mistake(`lacks the key "format"; add "format": "${PLAIN}"`);
  const format = field.node.kind === "string" ? field.string() : "";
  if (format === PLAIN || format === NEWEST) return;
  const [name, version] = format.split("/");
  throw field.mistake(
    name === FORMAT_NAME && Number(version) > FORMAT_VERSIONS.newest
      ? `is ${quote(format)}, but this Tensorferry reads only up to "${NEWEST}"; upgrade it`
      : `must be "${PLAIN}"`,
  );
}

async function readRequest(field: Field, reader: ValueReader): Promise<InferRequest> {
  const request = field.section([
    "model",
    "version",
    "label",
    "method",
    "inputs",
    "outputs",
    "methodIsRequired",
    "readsPlainJson",
    "targets",
    "graphNames",
    "keyed",
    "id",
    "sequence",
    "parameters",
    "stacked",
    "path",
  ]);
  return defined({
    model: request.need("model").string(),
    version: readVersion(request.get("version")),
    label: request.get("label")?.string(),
    method: request.get("method")?.string(),
    inputs: await reader.values(request.need("inputs")),
    outputs: request.get("outputs")?.items().map(readRequestedOutput),
    targets: request
      .get("targets")
      ?.items()
      .map((target) => target.string()),
    graphNames: request.get("graphNames")?.boolean(),
    keyed: request.get("keyed")?.boolean(),
    id: request.get("id")?.string(),
    sequence: readSequence(request.get("sequence")),
    parameters: readParameters(request.get("parameters")),
    methodIsRequired: request.get("methodIsRequired")?.boolean(),
    readsPlainJson: request.get("readsPlainJson")?.boolean(),
    stacked: request.get("stacked")?.boolean(),
    path: request.get("path")?.string(),
  });
}

function readVersion(field: Field | undefined): string | undefined {
  return field?.node.kind === "number" ? String(field.wholeNumber()) : field?.string();
}

function readRequestedOutput(field: Field): RequestedOutput {
  if (field.node.kind !== "object") return { name: field.string() };
  const output = field.section(["name", "parameters"]);
  return defined({
    name: output.need("name").string(),
    parameters: readParameters(output.get("parameters")),
  });
}

function readSequence(field: Field | undefined): Sequence | undefined {
  if (!field) return undefined;
  const sequence = field.section(["id", "start", "end"]);
  const idField = sequence.need("id");
  const id = idField.node.scalar(idField.key);
  if (typeof id !== "string" && typeof id !== "bigint")
    throw idField.mistake("must be a string or an integer");
  return {
    id,
    start: sequence.get("start")?.boolean() ?? false,
    end: sequence.get("end")?.boolean() ?? false,
  };
}

async function readReply([key, field]: readonly [string, Field], reader: ValueReader): Promise<Reply> {
  return key === "error" ? readError(field) : { response: await readResponse(field, reader) };
}

async function readResponse(field: Field, reader: ValueReader): Promise<InferResponse> {
  const response = field.section(["outputs", "version", "keyed", "parameters", "servedBy", "httpStatus"]);
  return defined({
    outputs: await reader.values(response.need("outputs")),
    version: readVersion(response.get("version")),
    keyed: response.get("keyed")?.boolean(),
    parameters: readParameters(response.get("parameters")),
    servedBy: response.get("servedBy")?.oneOf(SERVED_BY),
    httpStatus: readSuccessStatus(response.get("httpStatus")),
  });
}

function readSuccessStatus(field: Field | undefined): number | undefined {
  if (!field) return undefined;
  const status = field.wholeNumber();
  if (status < 200 || status > 299)
    throw field.mistake('must be from 200 to 299; a failure goes under "error"');
  return status;
}

function readError(field: Field): Reply {
  const error = field.section(["code", "message"]);
  return {
    error: defined({ code: error.need("code").oneOf(ERROR_CODES), message: error.get("message")?.string() }),
  };
}
