export interface Limits {
  /** Counted after decompression, and after a short encoding such as TensorFlow's fill rule is expanded. */
  readonly maxMessageBytes: number;
  readonly maxRank: number;
}

export const DEFAULT_LIMITS: Limits = { maxMessageBytes: 256 * 2 ** 20, maxRank: 32 };
