#include <gtest/gtest.h>

#include "databases/postgres/common/log_position.hpp"
#include "sources/debezium/properties.hpp"
#include "sources/debezium/topic_rewriter.hpp"
#include "support/error.hpp"
#include "support/moment.hpp"
#include "support/units.hpp"

namespace outferry::postgres::cdc {
namespace {

using debezium::parse_properties;
using debezium::TopicRewriter;
using Properties = std::map<std::string, std::string>;

TEST(JavaProperties, CommentsSeparatorsAndContinuationsAreRead) {
  EXPECT_EQ(parse_properties("#date\n ! x=y\na=1\r\n b : 2\nc 3\nd\ne\\ f=4\\\n   5\\=\\t"),
            (Properties{{"a", "1"}, {"b", "2"}, {"c", "3"}, {"d", ""}, {"e f", "45=\t"}}));
}

TEST(JavaProperties, UnicodeEscapesBecomeUtf8) {
  EXPECT_EQ(parse_properties(R"(a=\u00e9\u20AC\uD83D\uDE00)")["a"], "é€😀");
  EXPECT_EQ(parse_properties(R"(a=\uD83D \u0000 \u12\)")["a"], "\uFFFD \uFFFD \\u12");
}

TEST(TopicRewriter, OnlyAWholeMatchIsReplaced) {
  TopicRewriter rewriter("(?<area>[a-z]+)-(v\\d)?", "${area}.$2\\$");
  EXPECT_EQ(rewriter.rewrite("pay-v1"), "pay.v1$");
  EXPECT_EQ(rewriter.rewrite("pay-"), "pay.$");
  EXPECT_EQ(rewriter.rewrite("pay-v1x"), "pay-v1x");
  EXPECT_EQ(rewriter.rewrite("\xff"), "");
}

TEST(ColumnValues, TimesAreReadToTheMicrosecondOrNotAtAll) {
  EXPECT_EQ(rfc3339(parse_utc_timestamp("2024-02-29 23:59:59.25+00").value_or(Timestamp())),
            "2024-02-29T23:59:59.250000Z");
  for (const char* text : {"", "infinity", "0044-03-15 12:00:00+00 BC", "12345-01-01 00:00:00"}) {
    EXPECT_EQ(parse_utc_timestamp(text), std::nullopt) << text;
  }
}

TEST(LogPosition, SurvivesBeingStoredAndRefusesDamage) {
  const LogPosition position{"slot", 0x16B374D848, 7, "1.2.3", "5:9:6,7", 4, true, 3, "cursor 1 2:2:"};
  EXPECT_EQ(LogPosition::parse(position.text()), position);
  EXPECT_EQ(LogPosition::parse("cursor 1 2:2:"), std::nullopt);
  EXPECT_THROW(LogPosition::parse("cdc slot 0/0"), ConfigError);
}

}  // namespace
}  // namespace outferry::postgres::cdc
