// A recording is found by what it held when its folder was read, and its reply is read at each call. A file that has
// changed in between would answer with the reply to other inputs.

import { hash } from "node:crypto";
import { bytesOf } from "../../ir/bytes.js";
import { FerryError, quote } from "../../ir/error.js";
import type { Case } from "../cases/case.js";
import type { StoredCase } from "../cases/read-cases.js";

/** Their base64 is shorter than a hash. */
const SHORT_BYTES = 45;

/** The same case, whose `load` rejects with DATA_LOSS unless it still gives the call and the reply of `loaded`. */
export function pinCase(stored: StoredCase, loaded: Case): StoredCase {
  const digest = digestOf(loaded);
  const lost = (what: string, cause?: unknown): FerryError =>
    new FerryError("DATA_LOSS", `recording ${quote(stored.name)} ${what}`, { fault: "upstream", cause });
  return {
    name: stored.name,
    file: stored.file,
    async load(): Promise<Case> {
      const now = await stored.load().catch((cause) => Promise.reject(lost("can no longer be read", cause)));
      if (digestOf(now) !== digest)
        throw lost("has changed since its folder was read; a reload reads it again");
      return now;
    },
  };
}

function digestOf({ request, expected }: Case): string {
  return hash("sha256", textOf(request) + textOf(expected), "base64");
}

/** Equal only for equal data. */
function textOf(data: unknown): string {
  if (typeof data === "string") return `${data.length}"${data}`;
  if (typeof data !== "object" || data === null) return `${typeof data} ${data},`;
  if (data instanceof Uint8Array)
    return textOf(data.length > SHORT_BYTES ? hash("sha256", data, "hex") : bytesOf(data).toString("base64"));
  let text = "";
  if (Symbol.iterator in data) for (const item of data as Iterable<unknown>) text += textOf(item);
  else for (const key in data) text += key + textOf(data[key as keyof typeof data]);
  return `[${text}]`;
}
