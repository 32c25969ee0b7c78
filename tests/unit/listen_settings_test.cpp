// A build with OUTFERRY_WITH_LISTEN off, such as the demo's.

#include <gtest/gtest.h>

#include "admin/listen.hpp"
#include "support/error.hpp"

namespace outferry::admin {
namespace {

TEST(WithoutServer, RefusesToListenAndNamesTheFix) {
  Options options;
  options.set("listen", "9464", "--listen");
  try {
    ListenSettings::take(options, /*has_server=*/false);
    FAIL() << "it was accepted";
  } catch (const ConfigError& error) {
    EXPECT_NE(std::string_view(error.what()).find("make build"), std::string_view::npos);
  }
}

TEST(WithoutServer, IgnoresATokenInTheEnvironment) {
  Options options;
  options.set("admin_token", "0123456789abcdef", "OUTFERRY_ADMIN_TOKEN");
  EXPECT_FALSE(ListenSettings::take(options, /*has_server=*/false));
  EXPECT_NO_THROW(options.refuse_unknown());
}

}  // namespace
}  // namespace outferry::admin
