#include "sources/table/row_mapper.hpp"

#include <gtest/gtest.h>

#include "databases/postgres/cdc/row_decoder.hpp"
#include "sources/table/mapping.hpp"
#include "sources/undecodable.hpp"
#include "support/units.hpp"

namespace outferry::table {
namespace {

Description outbox_with(Kind topic, Kind payload, Kind created_at) {
  return {{"", "outbox"},
          "postgres",
          {{"id", "bytea", Kind::binary},
           {"topic", "", topic},
           {.name = "key", .type = "character(4)", .kind = Kind::text, .is_padded = true},
           {"payload", "", payload},
           {"created_at", "", created_at},
           {"headers", "json", Kind::json},
           {"urgent", "boolean", Kind::boolean}}};
}

// The record of a row that comes from PostgreSQL's log, with the columns of outbox_with().
Record from_log(const Description& table, Options options, const std::vector<Value>& row, Batch& owner) {
  const auto router = debezium::RouterOptions::take(options);
  const Mapping mapping{.table = table.name, .header_columns = {{"urgent", "urgent"}}};
  postgres::cdc::RowDecoder decoder(debezium::RowLayout::resolve(table, mapping, router), router,
                                    std::identity());
  std::vector<postgres::cdc::LoggedColumn> columns;
  columns.reserve(table.columns.size());
  for (const Column& column : table.columns) columns.push_back({column.name});
  EXPECT_TRUE(decoder.bind(columns));
  return decoder.record_of(row, Timestamp(), owner);
}

TEST(RowMapper, TheLogsTextFormsBecomeTheValuesThatPollingReads) {
  Batch owner;
  const Record record = from_log(outbox_with(Kind::binary, Kind::binary, Kind::integer), {},
                                 {"\\x000102030405060708090a0b0c0d0e0f", "\\x6f7264657273", "k1  ", "\\x00ff",
                                  "1700000000000", R"({"a":"b"})", "t"},
                                 owner);
  EXPECT_EQ(record.id, "00010203-0405-0607-0809-0a0b0c0d0e0f");
  EXPECT_EQ(record.topic, "orders");
  EXPECT_EQ(record.key, "k1");
  EXPECT_EQ(record.payload, std::string_view("\0\xff", 2));
  EXPECT_EQ(record.content_type, "application/octet-stream");
  EXPECT_EQ(record.headers, R"({"urgent":"true","a":"b"})");
  EXPECT_EQ(rfc3339(record.created_at), "2023-11-14T22:13:20.000000Z");
}

TEST(RowMapper, BytesThatAreNotInTheLogsHexFormAreNeverSent) {
  Batch owner;
  for (const Value payload : {Value("abc\\000"), Value("\\xzz"), Value("\\x0"), Value("")}) {
    const Record record = from_log(outbox_with(Kind::text, Kind::binary, Kind::time), {},
                                   {"\\x01", "t", "k", payload, {}, {}, {}}, owner);
    EXPECT_TRUE(undecodable::is(record)) << *payload;
    EXPECT_EQ(record.key, "k");
  }
}

TEST(RowMapper, OnlyANullOrBlankTextIsATombstoneForDebeziumsRouter) {
  Options options;
  options.set("debezium.route.tombstone.on.empty.payload", "true", "test");
  Batch owner;
  const auto payload_of = [&](Kind kind, Value payload) {
    return from_log(outbox_with(Kind::text, kind, Kind::time), options,
                    {"\\x01", "t", "k", payload, {}, {}, {}}, owner)
        .payload;
  };
  EXPECT_EQ(payload_of(Kind::text, " \n"), std::nullopt);
  EXPECT_EQ(payload_of(Kind::binary, std::nullopt), std::nullopt);
  EXPECT_EQ(payload_of(Kind::binary, "\\x0801"), "\x08\x01");
}

TEST(RowMapper, HeaderColumnsJoinARowsOwnHeadersUnlessThoseAreMalformed) {
  const auto table = outbox_with(Kind::text, Kind::json, Kind::time);
  const Layout layout = resolve(table, {.header_columns = {{"urgent", "urgent"}}}, Reading::log);
  Batch owner;
  const auto headers_of = [&](Value own) {
    return map_row(layout, {.headers = own, .header_columns = {"false"}}, owner).headers;
  };
  for (const Value none : {Value(), Value(" null "), Value("{ }")})
    EXPECT_EQ(headers_of(none), R"({"urgent":"false"})");
  EXPECT_EQ(headers_of("[1]"), "[1]");
}

TEST(RowMapper, HeadersKeepTheirOrder) {
  const auto table = outbox_with(Kind::text, Kind::json, Kind::time);
  const Layout layout = resolve(table, {.header_columns = {{"b", "urgent"}}}, Reading::log);
  MoreHeaders more;
  more.before.add_text("a", "1");
  more.after.add_text("c", "3");
  Batch owner;
  EXPECT_EQ(map_row(layout, {.headers = R"({"d":"4"})", .header_columns = {"true"}}, owner, more).headers,
            R"({"a":"1","b":"true","c":"3","d":"4"})");
}

}  // namespace
}  // namespace outferry::table
