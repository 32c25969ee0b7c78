// Runs the shared cases' steps through the C++ client: one JSON command a line in, one reply out.
#include <iostream>
#include <nlohmann/json.hpp>
#include <outferry/libpq.hpp>
#include <outferry/mariadb.hpp>
#include <outferry/pqxx.hpp>
#include <outferry/sqlite.hpp>

namespace {

using Json = nlohmann::json;

static_assert(!outferry::Transaction<pqxx::connection&>);
static_assert(!outferry::Transaction<std::vector<PGconn*>&>);

std::optional<std::string> maybe(const Json& fields, const char* name) {
  return fields.contains(name) ? std::optional(fields[name].get<std::string>()) : std::nullopt;
}

outferry::Event event_of(const Json& fields) {
  outferry::Event event{.topic = fields["topic"],
                        .key = maybe(fields, "key"),
                        .payload = maybe(fields, "payload"),
                        .type = maybe(fields, "type"),
                        .headers = fields.value("headers", outferry::Headers{}),
                        .id = maybe(fields, "id"),
                        .serialize = fields.value("serialize", false)};
  if (const auto hex = maybe(fields, "payload_hex")) {
    event.payload.emplace();
    for (std::size_t i = 0; i < hex->size(); i += 2)
      *event.payload += static_cast<char>(std::stoi(hex->substr(i, 2), nullptr, 16));
  }
  event.content_type = fields.value("content_type", event.content_type);
  if (fields.contains("version")) event.version = fields["version"].get<std::int64_t>();
  return event;
}

// Besides the usual pair, the time may be text for a number of seconds that is not an integer, such as "nan".
template <typename Transaction>
std::string schedule(Transaction&& transaction, const Json& step) {
  const auto event = event_of(step["schedule"]);
  const auto with = [&]<typename Span>(Span span) {
    return step.contains("at") ? outferry::schedule(transaction, event, std::chrono::sys_time<Span>(span))
                               : outferry::schedule(transaction, event, span);
  };
  const Json& time = step[step.contains("at") ? "at" : "after"];
  if (time.is_string()) return with(std::chrono::duration<double>(std::stod(time.get<std::string>())));
  const std::chrono::seconds whole(time[0].get<std::int64_t>());
  const std::chrono::nanoseconds fraction(time[1].get<std::int64_t>());
  // A count of nanoseconds overflows in the year 2262.
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(fraction);
  return milliseconds == fraction ? with(whole + milliseconds) : with(whole + fraction);
}

template <typename Current, typename Sql>
Json perform(const Json& step, const Current& current, const Sql& sql) {
  if (step.contains("sql")) {
    sql(step["sql"].get<std::string>());
    return {};
  }
  if (step.contains("inject")) {
    outferry::set_trace_injector(
        [trace = step["inject"].get<outferry::Headers>()](auto& headers) { headers = trace; });
    return {};
  }
  if (step.contains("publish")) return outferry::publish(current(), event_of(step["publish"]));
  if (step.contains("schedule")) return schedule(current(), step);
  if (step.contains("unschedule")) return outferry::cancel(current(), step["unschedule"]);
  if (step.contains("claim")) return outferry::inbox_claim(current(), step["consumer"], step["claim"]);
  if (step.contains("batch")) {
    std::vector<outferry::Event> events;
    for (const Json& fields : step["batch"]) events.push_back(event_of(fields));
    return outferry::publish_batch(current(), events);
  }
  if (step.contains("throw")) throw std::runtime_error(step["throw"]);
  const Json& fields = step[step.contains("skip") ? "skip" : "handle"];
  const outferry::Message message{fields["id"], maybe(fields, "key"),
                                  fields.value("headers", outferry::Headers{})};
  if (step.contains("skip")) {
    outferry::skip(current(), step["consumer"], message);
    return {};
  }
  const auto handler = [&] {
    for (const Json& inner : step["handler"]) perform(inner, current, sql);
  };
  const auto outcome = outferry::handle_once(current(), step["consumer"], message, handler,
                                             {.versioned = step.value("versioned", false)});
  return std::array{"handled", "duplicate", "stale"}.at(static_cast<std::size_t>(outcome));
}

template <typename Current, typename Sql>
void serve(const Current& current, const Sql& sql) {
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      reply["result"] = perform(Json::parse(line), current, sql);
    } catch (const std::exception& error) {
      reply["message"] = error.what();
      reply["error"] = dynamic_cast<const outferry::NotInTransaction*>(&error) != nullptr ? "NotInTransaction"
                       : dynamic_cast<const outferry::InvalidEvent*>(&error) != nullptr   ? "InvalidEvent"
                       : dynamic_cast<const outferry::VersionGap*>(&error) != nullptr     ? "VersionGap"
                                                                                          : "other";
    }
    std::cout << reply << '\n' << std::flush;
  }
}

void serve_libpq(const std::string& url) {
  PGconn* connection = PQconnectdb(url.c_str());
  serve([&] { return connection; },
        [&](const std::string& text) {
          PQclear(PQexec(connection, text.c_str()));
          if (*PQerrorMessage(connection) != '\0') throw std::runtime_error(PQerrorMessage(connection));
        });
}

void serve_pqxx(const std::string& url) {
  pqxx::connection connection(url);
  std::optional<pqxx::nontransaction> outside(connection);
  std::optional<pqxx::work> work;
  const auto current = [&]() -> pqxx::transaction_base& {
    if (work) return *work;
    return outside ? *outside : outside.emplace(connection);
  };
  serve(current, [&](const std::string& text) {
    if (text == "BEGIN") {
      outside.reset();
      work.emplace(connection);
    } else if (text == "COMMIT" || text == "ROLLBACK") {
      if (text == "COMMIT") work->commit();
      work.reset();
    } else {
      current().exec(text);
    }
  });
}

void serve_sqlite(const std::string& path) {
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  sqlite3_busy_timeout(database, 30'000);
  serve([&] { return database; },
        [&](const std::string& text) {
          if (sqlite3_exec(database, text == "BEGIN" ? "BEGIN IMMEDIATE" : text.c_str(), nullptr, nullptr,
                           nullptr) != SQLITE_OK) {
            throw std::runtime_error(sqlite3_errmsg(database));
          }
        });
}

void serve_mariadb(const Json& login) {
  MYSQL* connection = mysql_init(nullptr);
  const auto text_of = [&](const char* name) { return login[name].get_ref<const std::string&>().c_str(); };
  mysql_real_connect(connection, text_of("host"), text_of("user"), "", text_of("database"), login["port"],
                     nullptr, CLIENT_FOUND_ROWS);
  serve([&] { return connection; },
        [&](const std::string& text) {
          if (mysql_query(connection, text.c_str()) != 0) throw std::runtime_error(mysql_error(connection));
          mysql_free_result(mysql_store_result(connection));
        });
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string library = arguments[1];
  const Json address = Json::parse(arguments[2]);
  if (library == "libpq") serve_libpq(address["url"]);
  if (library == "libpqxx") serve_pqxx(address["url"]);
  if (library == "sqlite") serve_sqlite(address["path"]);
  if (library == "mariadb") serve_mariadb(address["login"]);
}
