import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import liquibase.Scope;
import liquibase.command.CommandScope;
import liquibase.resource.DirectoryResourceAccessor;
import org.flywaydb.core.Flyway;
import org.springframework.core.io.FileSystemResource;
import org.springframework.core.io.support.EncodedResource;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/**
 * Runs the migrations in the working directory, with a tool's default settings: TOOL JDBC_URL
 * [SEPARATOR].
 */
public final class Migrate {
  public static void main(String[] arguments) throws Exception {
    String url = arguments[1];
    switch (arguments[0]) {
      case "flyway" ->
          Flyway.configure().dataSource(url, null, null).locations("filesystem:.").load().migrate();
      case "liquibase" -> liquibase(url);
      case "spring" ->
          spring(
              url, arguments.length > 2 ? arguments[2] : ScriptUtils.DEFAULT_STATEMENT_SEPARATOR);
      default -> throw new IllegalArgumentException(arguments[0]);
    }
  }

  private static void liquibase(String url) throws Exception {
    CommandScope update =
        new CommandScope("update")
            .addArgumentValue("url", url)
            .addArgumentValue("changelogFile", "master.yaml");
    Scope.child(
        Scope.Attr.resourceAccessor,
        new DirectoryResourceAccessor(Path.of(".")),
        () -> update.execute());
  }

  /** Spring keeps no history, and so runs every script each time. */
  private static void spring(String url, String separator) throws Exception {
    try (Connection connection = DriverManager.getConnection(url);
        var files = Files.list(Path.of("."))) {
      for (Path file : files.sorted().toList()) {
        ScriptUtils.executeSqlScript(
            connection,
            new EncodedResource(new FileSystemResource(file), "UTF-8"),
            false,
            false,
            ScriptUtils.DEFAULT_COMMENT_PREFIXES,
            separator,
            ScriptUtils.DEFAULT_BLOCK_COMMENT_START_DELIMITER,
            ScriptUtils.DEFAULT_BLOCK_COMMENT_END_DELIMITER);
      }
    }
  }
}
