/** A mistake in the config file or the flags. Each line of the message is one mistake. */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
}
