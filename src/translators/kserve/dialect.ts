import { INTEGER_RANGE } from "../../ir/dtype.js";
import type { ErrorCode, Fault } from "../../ir/error.js";
import { BINARY_EXTENSION } from "./metadata.js";
import type { ServerMetadata } from "./wire.js";

/** The numbers that a server takes as parameters without losing them. */
export interface NumberParameters {
  readonly integers: readonly [min: bigint, max: bigint];
  readonly floats: boolean;
}

/** How a server spells an error whose code alone would mislead. */
export interface ErrorRule {
  /** Any code unless stated. */
  readonly code?: ErrorCode;
  readonly text: RegExp;
  /** The code to report. The server's own unless stated. */
  readonly means?: ErrorCode;
  readonly fault: Fault;
}

/** How one server departs from the others. */
export interface Dialect {
  /** Matches the name in its server metadata. */
  readonly serverName?: RegExp;
  /** Over REST, tensors travel in the binary extension. Otherwise they are JSON, which has no NaN, infinity or bytes. */
  readonly binary: boolean;
  /** It sends an output as binary only if the request lists it. */
  readonly binaryNeedsList: boolean;
  /** Its JSON replies have null for NaN. */
  readonly nullIsNaN: boolean;
  /** It takes calls that name a version. */
  readonly versions: boolean;
  readonly parameters: Readonly<Record<"grpc" | "rest", NumberParameters>>;
  /** The first match applies. */
  readonly errors: readonly ErrorRule[];
}

const ANY_NUMBER: NumberParameters = {
  integers: [INTEGER_RANGE.int64[0], INTEGER_RANGE.uint64[1]],
  floats: true,
};
const INT64_ONLY: NumberParameters = { integers: INTEGER_RANGE.int64, floats: false };

/** Triton and MLServer say these with 400 or INVALID_ARGUMENT, which would blame the caller and skip the fallback. */
const MODEL_MISSING: readonly ErrorRule[] = [
  {
    text: /^Request for unknown model: .*(?:no available versions|not at ready state|not ready)/,
    means: "UNAVAILABLE",
    fault: "upstream",
  },
  { text: /^Request for unknown model/, means: "NOT_FOUND", fault: "upstream" },
  {
    text: /^(?:Server|Model(?: with name)? \S+(?: with version \S+)?)(?: is)? not ready/i,
    means: "UNAVAILABLE",
    fault: "upstream",
  },
  {
    text: /^Model(?: with name)? \S+(?: with version \S+)? (?:not found|does not exist)/i,
    means: "NOT_FOUND",
    fault: "upstream",
  },
];

/** The Python servers let numpy find that data does not fit its shape, and report that as their own failure. */
const NUMPY_MISFIT: ErrorRule = { text: /cannot reshape array of size/, fault: "caller" };

/** The specification, and no extension that the server has not listed. */
const generic: Dialect = {
  binary: false,
  binaryNeedsList: false,
  nullIsNaN: false,
  versions: true,
  parameters: { grpc: ANY_NUMBER, rest: ANY_NUMBER },
  errors: MODEL_MISSING,
};

const python: Dialect = {
  ...generic,
  nullIsNaN: true,
  parameters: { grpc: INT64_ONLY, rest: ANY_NUMBER },
  errors: [...MODEL_MISSING, NUMPY_MISFIT],
};

export const DIALECTS = {
  triton: {
    ...generic,
    serverName: /^triton/i,
    binary: true,
    errors: [
      ...MODEL_MISSING,
      {
        code: "INTERNAL",
        text: /unable to parse|\binput '|input byte size/i,
        fault: "caller",
      },
    ],
  },
  ovms: {
    ...generic,
    serverName: /^OpenVINO Model Server/i,
    // Its JSON reader rounds FP64 to float32, cuts strings at NUL and refuses integers past 32 bits.
    binary: true,
    binaryNeedsList: true,
    parameters: { grpc: INT64_ONLY, rest: { integers: INTEGER_RANGE.int32, floats: false } },
    // An image that it cannot decode.
    errors: [{ text: /^(?:Unknown error|Image parsing failed)/, fault: "caller" }],
  },
  mlserver: { ...python, serverName: /^mlserver/i },
  kserve: { ...python, serverName: /^kserve/i, binary: true, versions: false },
  generic,
} as const satisfies Record<string, Dialect>;

export type DialectName = keyof typeof DIALECTS;

export function detectDialect({ name, extensions }: ServerMetadata): Dialect {
  const known = Object.values<Dialect>(DIALECTS).find(({ serverName }) => serverName?.test(name)) ?? generic;
  return { ...known, binary: known.binary || extensions.includes(BINARY_EXTENSION) };
}
