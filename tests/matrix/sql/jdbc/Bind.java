import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.UUID;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Runs each statement of a file in a transaction, and prints "ok" or the error: JDBC_URL
 * query|update FILE. See {@code write_calls} in test_sql_recipes.py for the file.
 */
public final class Bind {
  public static void main(String[] arguments) throws Exception {
    try (var source = new SingleConnectionDataSource(arguments[0], true)) {
      var jdbc = new JdbcTemplate(source);
      var transactions = new TransactionTemplate(new JdbcTransactionManager(source));
      for (String line : Files.readAllLines(Path.of(arguments[2]))) {
        String[] fields = line.split("\t");
        Object[] values = Arrays.stream(fields).skip(1).map(Bind::value).toArray();
        try {
          transactions.executeWithoutResult(
              status -> {
                if (arguments[1].equals("update")) {
                  jdbc.update(fields[0], values);
                } else {
                  jdbc.queryForObject(fields[0], String.class, values);
                }
              });
          System.out.println("ok");
        } catch (DataAccessException error) {
          System.out.println(error.getMostSpecificCause().getMessage().replace('\n', ' '));
        }
      }
    }
  }

  private static Object value(String field) {
    String[] kindAndHex = field.split(":", 2);
    byte[] bytes = HexFormat.of().parseHex(kindAndHex[1]);
    String text = new String(bytes, StandardCharsets.UTF_8);
    return switch (kindAndHex[0]) {
      case "bytes" -> bytes;
      case "str" -> text;
      case "int" -> Long.valueOf(text);
      case "UUID" -> UUID.fromString(text);
      case "NoneType" -> null;
      default -> throw new IllegalArgumentException(field);
    };
  }
}
