package outferry;

/** What the inbox did with a message. After each of these, commit and then acknowledge. */
public enum Outcome {
  /** The handler ran. */
  HANDLED,
  /** The consumer has had this id before. */
  DUPLICATE,
  /** The key is already at the message's version or past it. */
  STALE
}
