package outferry;

/** Encodes each payload that is not null, a String or a byte array. Threads share it. */
@FunctionalInterface
public interface Serializer {
  byte[] serialize(Object payload) throws Exception;
}
