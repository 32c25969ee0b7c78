package outferry;

/** An earlier version of the key has yet to be handled. Do not acknowledge the message. */
public final class VersionGapException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public VersionGapException(String message) {
    super(message);
  }
}
