// The metadata that a call to an upstream carries.
import { Metadata } from "@grpc/grpc-js";
import type { CallContext } from "../../../ir/backend.js";
import { invalid, quote } from "../../../ir/error.js";
import type { WireHeaders } from "../../../ir/relay/wire.js";
import type { UpstreamAccess } from "../../security/upstream-access.js";

/** The upstream's credentials win over the headers of a `relayed` request, and those over the context's. */
export function metadataOf(
  { headers }: CallContext,
  access: UpstreamAccess | undefined,
  relayed?: WireHeaders,
): Metadata {
  const metadata = new Metadata();
  const all: WireHeaders = Object.assign({}, headers, relayed, access?.headers());
  for (const name of Object.keys(all)) {
    const values = all[name];
    if (typeof values === "string") addText(metadata, name, values);
    else for (const value of values ?? []) addText(metadata, name, value);
  }
  return metadata;
}

function addText(metadata: Metadata, name: string, value: string): void {
  if (/[^ -~]/.test(value))
    throw invalid(`the header ${quote(name)} is not printable ASCII, which is all that gRPC carries`);
  if (!name.endsWith("-bin")) metadata.add(name, value);
  else for (const each of value.split(",")) metadata.add(name, Buffer.from(each, "base64"));
}
