// All data passes through two fixed windows, which stay in the processor's cache. The memory never grows.

/** Loads and stores are wider than the text that they are for. */
const SLACK_BYTES = 64;

export const TEXT_BYTES = 1 << 15;
export const TEXT = memory.data(TEXT_BYTES + SLACK_BYTES, 16);
/** A number and its comma take two bytes of text at least, and make eight bytes at most. */
export const VALUES = memory.data(TEXT_BYTES * 4 + SLACK_BYTES, 16);
