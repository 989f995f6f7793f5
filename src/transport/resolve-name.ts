import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import type { Address } from "./address.js";

export type Lookup = (host: string) => Promise<readonly LookupAddress[]>;

/** Finds the servers behind an address. Undefined where it can only mean one. */
export function resolverOf(
  { authority, socketPath }: Address,
  find: Lookup = (host) => lookup(host, { all: true }),
): (() => Promise<string[]>) | undefined {
  const host = authority.replace(/:\d+$/, "");
  if (socketPath || host === "localhost" || host.startsWith("[") || isIP(host)) return undefined;
  return async () => {
    const all = await find(host);
    // A server with an address in each family is one replica, and may listen on only the first.
    const v4 = all.filter(({ family }) => family === 4);
    return (v4.length > 0 ? v4 : all).map(({ address }) => address);
  };
}
