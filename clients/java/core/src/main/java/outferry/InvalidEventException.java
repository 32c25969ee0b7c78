package outferry;

/** The event or message cannot be stored as it is. Nothing was written. */
public final class InvalidEventException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  public InvalidEventException(String message) {
    super(message);
  }

  public InvalidEventException(String message, Throwable cause) {
    super(message, cause);
  }
}
