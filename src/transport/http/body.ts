import { finished, type Readable } from "node:stream";
import type { CallContext } from "../../ir/backend.js";
import { bytesOf } from "../../ir/bytes.js";
import { invalid, quote, tooLarge } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { ITEM_BYTES } from "../../ir/memory/charge.js";
import type { WireReply } from "../../ir/relay/wire.js";
import { inflate } from "../inflate.js";
import { joinCharged, type Payer } from "../payer.js";

type Headers = CallContext["headers"];

function checkDeclaredLength(headers: Headers, { maxMessageBytes }: Limits): void {
  const length = Number(headers["content-length"]);
  if (length > maxMessageBytes) throw tooLarge(`the body of ${length} bytes`, maxMessageBytes);
}

/** Whether a reply can have a body. One that cannot may still state a length, as BentoML's 204 does. */
export function hasBody(method: string, status: number): boolean {
  return method !== "HEAD" && status !== 204 && status !== 304;
}

/** A whole body, as it came. It stops at the limit and leaves the stream open, so that a refusal can still be sent. */
export function readRawBody(
  stream: Readable,
  headers: Headers,
  limits: Limits,
  payer?: Payer,
  onAccepted?: () => void,
): Promise<Buffer> {
  checkDeclaredLength(headers, limits);
  const declaredBytes = Number(headers["content-length"] ?? 0);
  payer?.charge(declaredBytes);
  onAccepted?.();
  return declaredBytes > 0 ? readDeclared(stream, declaredBytes) : readUndeclared(stream, limits, payer);
}

/** The body's Content-Encoding, or "" for none. */
export function encodingOf(headers: Headers): string {
  const stated = headers["content-encoding"];
  if (stated === undefined) return "";
  const encoding = String(stated).trim().toLowerCase();
  return encoding === "identity" ? "" : encoding;
}

export function canInflate(headers: Headers): boolean {
  return ["", "gzip", "x-gzip", "deflate"].includes(encodingOf(headers));
}

export async function inflatedBody(
  body: Uint8Array,
  headers: Headers,
  limits: Limits,
  payer?: Payer,
): Promise<Buffer> {
  const encoding = encodingOf(headers);
  if (encoding === "" || body.length === 0) return bytesOf(body);
  if (!canInflate(headers))
    throw invalid(`Content-Encoding ${quote(encoding)} is not supported; use gzip or deflate`);
  return inflate(body, "body", encoding, limits, payer);
}

/** A relayed reply, inflated, as a translated call's client would have read it. */
export async function plainReply(
  { status, headers = {}, body = Buffer.alloc(0) }: WireReply,
  limits: Limits,
): Promise<{ status: number; headers: Headers; body: Buffer }> {
  return { status, headers, body: await inflatedBody(body, headers, limits) };
}

/**
 * Each chunk is copied into place as it comes: joining a large body at its end would hold up other calls. The HTTP
 * parser keeps a body to its stated length.
 */
function readDeclared(stream: Readable, declaredBytes: number): Promise<Buffer> {
  let body: Buffer | undefined;
  let length = 0;
  return eachChunk(stream, (chunk) => {
    body ??= chunk.length === declaredBytes ? chunk : Buffer.allocUnsafe(declaredBytes);
    length += body === chunk ? chunk.length : chunk.copy(body, length);
  }).then(() => (body?.length === length ? body : (body?.subarray(0, length) ?? Buffer.alloc(0))));
}

async function readUndeclared(stream: Readable, { maxMessageBytes }: Limits, payer?: Payer): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  await eachChunk(stream, (chunk) => {
    length += chunk.length;
    if (length > maxMessageBytes) throw tooLarge("the body", maxMessageBytes);
    payer?.charge(chunk.length);
    payer?.memory?.charge(ITEM_BYTES);
    chunks.push(chunk);
  });
  return joinCharged(chunks, payer);
}

/** A stream's own iterator costs more for each call, and copies the chunks that wait together. */
function eachChunk(stream: Readable, take: (chunk: Buffer) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    const onData = (chunk: Buffer): void => {
      try {
        take(chunk);
      } catch (error) {
        stream.pause().off("data", onData);
        reject(error);
      }
    };
    finished(stream.on("data", onData).on("end", resolve), (error) => error && reject(error));
  });
}
