import { Metadata, type StatusObject } from "@grpc/grpc-js";
import type { CallContext } from "../ir/backend.js";
import { REQUEST_ID_HEADER } from "../ir/call-record.js";
import { type FerryError, STATUS_CODES } from "../ir/error.js";
import { type ListenOptions, recordRefusal } from "./listener.js";

export function textHeaders(metadata: Metadata): CallContext["headers"] {
  return Object.fromEntries(
    Object.entries(metadata.getMap()).filter(
      (entry): entry is [string, string] => typeof entry[1] === "string",
    ),
  );
}

/** Records a call that an interceptor refuses, and gives the status to end it with. */
export function grpcRefusal(
  options: Pick<ListenOptions, "openRecord">,
  path: string,
  received: Metadata,
  error: FerryError,
): StatusObject {
  const metadata = new Metadata();
  const requestId = recordRefusal(options, path, textHeaders(received), error);
  if (requestId) metadata.set(REQUEST_ID_HEADER, requestId);
  return { code: STATUS_CODES.indexOf(error.code), details: error.message, metadata };
}
