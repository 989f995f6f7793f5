export type { InferRequest, InferResponse } from "./ir/call.js";
export type { DType } from "./ir/dtype.js";
export type { Tensor } from "./ir/tensor.js";
export type { NamedValue, Value } from "./ir/value.js";
export type { Hooks } from "./proxy/hooks.js";
