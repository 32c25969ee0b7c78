package outferry;

/** The write would have committed apart from the caller's own changes. Nothing was written. */
public final class NotInTransactionException extends IllegalStateException {
  private static final long serialVersionUID = 1;

  public NotInTransactionException(String message) {
    super(message);
  }
}
