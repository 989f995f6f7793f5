// The benchmark's own reading of each protocol, which shares no code with src/.
import { bento } from "./bento.mjs";
import { v1, v2 } from "./json.mjs";
import { kserve } from "./kserve.mjs";
import { mindspore } from "./mindspore.mjs";
import { session, tfs } from "./tfserving.mjs";

export const GRPC = { bento, mindspore, tfs, session, kserve };
export const REST = { v1, v2 };
export const PROTOCOLS = { ...GRPC, ...REST };
