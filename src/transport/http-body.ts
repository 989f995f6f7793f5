import type { Readable } from "node:stream";
import { promisify } from "node:util";
import { unzip } from "node:zlib";
import type { CallContext } from "../ir/backend.js";
import { joinBytes } from "../ir/bytes.js";
import { invalid, quote, tooLarge } from "../ir/error.js";
import type { Limits } from "../ir/limits.js";

type Headers = CallContext["headers"];

export function checkDeclaredLength(headers: Headers, { maxMessageBytes }: Limits): void {
  const length = Number(headers["content-length"]);
  if (length > maxMessageBytes) throw tooLarge(`the body of ${length} bytes`, maxMessageBytes);
}

/** A whole body, inflated. It stops at the limit and leaves the stream open, so that a refusal can still be sent. */
export async function readBody(stream: Readable, headers: Headers, limits: Limits): Promise<Buffer> {
  checkDeclaredLength(headers, limits);
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    length += chunk.length;
    if (length > limits.maxMessageBytes) throw tooLarge("the body", limits.maxMessageBytes);
    chunks.push(chunk);
  }
  const encoding = String(headers["content-encoding"] ?? "")
    .trim()
    .toLowerCase();
  return encoding === "" || encoding === "identity" || length === 0
    ? joinBytes(chunks)
    : inflate(joinBytes(chunks), encoding, limits);
}

async function inflate(body: Buffer, encoding: string, { maxMessageBytes }: Limits): Promise<Buffer> {
  if (!["gzip", "x-gzip", "deflate"].includes(encoding))
    throw invalid(`Content-Encoding ${quote(encoding)} is not supported; use gzip or deflate`);
  try {
    return await promisify(unzip)(body, { maxOutputLength: maxMessageBytes });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE")
      throw tooLarge("the decompressed body", maxMessageBytes);
    throw invalid(`the body is not valid ${encoding}: ${(error as Error).message}`);
  }
}
