/** Those that `conformance init` has a layout for. */
export const SERVERS = [
  "triton",
  "mlserver",
  "kserve",
  "bentoml",
  "ovms",
  "tfserving",
  "mindspore",
  "tensorferry",
] as const;
export type Server = (typeof SERVERS)[number];
