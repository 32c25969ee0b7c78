#include "support/text.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "core/lane.hpp"
#include "support/header_parser.hpp"

namespace outferry {
namespace {

std::string any_bytes() {
  return *rc::gen::container<std::string>(rc::gen::resize(100, rc::gen::arbitrary<char>()));
}

std::string any_utf8() {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      "a", "\"", "\\", "\n", std::string(1, '\0'), "\x1F", "\x7F", "é", "\xC2\x9B", "€", "🚢", "\\u0000"));
  std::string text;
  for (const auto& piece : pieces) text += piece;
  return text;
}

TEST(Text, AnyBytesPrintAsOneLineOfUtf8) {
  EXPECT_TRUE(rc::check([] {
    const auto line = printable(any_bytes() + any_utf8(), 50);
    RC_ASSERT(is_utf8(line));
    RC_ASSERT(line.size() <= 50 + sizeof "\\x00...");
    RC_ASSERT(std::ranges::none_of(line, [](unsigned char c) { return c < 0x20 || c == 0x7F; }));
    RC_ASSERT(line.find("\xC2\x9B") == std::string::npos);
  }));
}

TEST(Text, AnInvalidByteIsFoundAnywhere) {
  for (std::size_t place = 0; place < 20; ++place) {
    EXPECT_FALSE(is_utf8(std::string(20, 'a').replace(place, 1, "\xFF"))) << place;
  }
}

TEST(Headers, AnyTextSurvivesBeingWrittenAsJsonAndParsed) {
  EXPECT_TRUE(rc::check([] {
    const auto name = any_utf8();
    const auto value = any_utf8();
    std::string json = "{";
    append_json_string(json, name);
    append_json_string(json += ':', value);
    Batch owner;
    std::vector<Header> headers;
    RC_ASSERT(HeaderParser().parse(json + R"(, "n": 1.50e400 })", owner, headers).empty());
    RC_ASSERT(headers.size() == 2U);
    RC_ASSERT(std::string(headers[0].name) == name);
    RC_ASSERT(std::string(headers[0].value) == value);
    RC_ASSERT(std::string(headers[1].value) == "1.50e400");
  }));
}

TEST(Headers, AnUnfinishedObjectIsAlwaysADefect) {
  const std::string whole = R"({"a": "b", "n": 12, "flag": true})";
  for (std::size_t size = 1; size < whole.size(); ++size) {
    Batch owner;
    std::vector<Header> headers;
    EXPECT_NE(HeaderParser().parse(whole.substr(0, size), owner, headers), "") << size;
  }
}

// Parked rows store lanes. The values are from an independent implementation.
TEST(Lanes, TheHashNeverChanges) {
  EXPECT_EQ(lane_of(""), 8285681278044614640);
  EXPECT_EQ(lane_of("ORD-1"), 5014953019394074711);
}

}  // namespace
}  // namespace outferry
