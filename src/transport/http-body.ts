import type { Readable } from "node:stream";
import type { CallContext } from "../ir/backend.js";
import { joinBytes } from "../ir/bytes.js";
import { invalid, quote, tooLarge } from "../ir/error.js";
import type { Limits } from "../ir/limits.js";
import type { Ticket } from "./admission.js";
import { inflate } from "./inflate.js";

type Headers = CallContext["headers"];

function checkDeclaredLength(headers: Headers, { maxMessageBytes }: Limits): void {
  const length = Number(headers["content-length"]);
  if (length > maxMessageBytes) throw tooLarge(`the body of ${length} bytes`, maxMessageBytes);
}

/** A whole body, inflated. It stops at the limit and leaves the stream open, so that a refusal can still be sent. */
export async function readBody(
  stream: Readable,
  headers: Headers,
  limits: Limits,
  ticket?: Ticket,
  onAccepted?: () => void,
): Promise<Buffer> {
  checkDeclaredLength(headers, limits);
  const declaredBytes = Number(headers["content-length"] ?? 0);
  ticket?.charge(declaredBytes);
  onAccepted?.();
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    length += chunk.length;
    if (length > limits.maxMessageBytes) throw tooLarge("the body", limits.maxMessageBytes);
    if (length > declaredBytes) ticket?.charge(chunk.length);
    chunks.push(chunk);
  }
  const encoding = String(headers["content-encoding"] ?? "")
    .trim()
    .toLowerCase();
  if (encoding === "" || encoding === "identity" || length === 0) return joinBytes(chunks);
  if (!["gzip", "x-gzip", "deflate"].includes(encoding))
    throw invalid(`Content-Encoding ${quote(encoding)} is not supported; use gzip or deflate`);
  return inflate(joinBytes(chunks), "body", encoding, limits, ticket);
}
