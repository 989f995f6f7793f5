// Builds the blocks of headers that a gRPC reply begins and ends with.

import type { OutgoingHttpHeaders } from "node:http2";
import { REQUEST_ID_HEADER } from "../../../ir/call-record.js";
import { type FerryError, STATUS_CODES } from "../../../ir/error.js";
import type { WireHeaders, WireReply } from "../../../ir/relay/wire.js";

type Metadata = WireHeaders;

/** How a call ends. */
export type Status = Pick<WireReply, "status" | "statusText">;

const ONE_WORD = /^[!-~]*$/;
const CONTENT_TYPE = "application/grpc+proto";

/** The compressions that a request may use. Replies use none, which every client can read. */
export const ENCODINGS: readonly string[] = ["deflate", "gzip"];
const ACCEPTED_ENCODINGS = ["identity", ...ENCODINGS].join(",");

export function replyHeaders(metadata: Metadata): OutgoingHttpHeaders {
  const headers = {
    ":status": 200,
    "content-type": CONTENT_TYPE,
    "grpc-encoding": "identity",
    "grpc-accept-encoding": ACCEPTED_ENCODINGS,
  };
  return Object.assign(headers, metadata);
}

/**
 * A header's values as metadata, which is printable ASCII: other bytes are percent-encoded. Node refuses to repeat some
 * headers, so values are joined with commas, which means the same for all but cookies.
 */
export function metadataValue(name: string, given: string | readonly string[]): string | string[] {
  if (typeof given === "string" && ONE_WORD.test(given)) return given;
  const values = typeof given === "string" ? [given] : given;
  const printable = values.map((value) =>
    value
      .trim()
      .replace(/[^ -~]/g, (byte) => `%${Buffer.from(byte, "latin1").toString("hex").toUpperCase()}`),
  );
  return name === "set-cookie" ? printable : printable.join(", ");
}

/** OK unless there is an `error`. */
export function statusOf(error: FerryError | undefined): Status {
  return error
    ? { status: STATUS_CODES.indexOf(error.code), statusText: error.message }
    : { status: 0, statusText: "OK" };
}

export function replyTrailers(metadata: Metadata, { status, statusText }: Status): OutgoingHttpHeaders {
  const trailers = statusText
    ? { "grpc-status": status, "grpc-message": percentEncoded(statusText) }
    : { "grpc-status": status };
  return Object.assign(trailers, metadata);
}

/** A reply without messages is one block. gRPC clients only retry a call whose failure comes in this form. */
export function trailersOnly(metadata: Metadata, status: Status): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = { ":status": 200, "content-type": CONTENT_TYPE };
  // A compression that is not supported is refused with this code, and the spec wants the others listed.
  if (STATUS_CODES[status.status] === "UNIMPLEMENTED") headers["grpc-accept-encoding"] = ACCEPTED_ENCODINGS;
  return Object.assign(headers, replyTrailers(metadata, status));
}

/** An upstream's metadata with the sidecar's, which wins, except that a server's request id is the one that its callers know. */
export function withRelayed(own: Metadata, relayed: Metadata | undefined): Metadata {
  if (!relayed) return own;
  const { "content-type": _type, "content-length": _length, ...theirs } = relayed;
  const id = relayed[REQUEST_ID_HEADER];
  return Object.assign(theirs, own, id && { [REQUEST_ID_HEADER]: id });
}

/**
 * The spec wants UTF-8, with `%` and all but printable ASCII escaped, and allows more to be. Characters such as `/`
 * and `:` must still stay as they are, because grpc-js's client leaves their escapes undecoded.
 */
function percentEncoded(text: string): string {
  return encodeURI(text.toWellFormed());
}
