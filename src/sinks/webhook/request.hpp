#pragma once

#include <curl/curl.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/message.hpp"
#include "sinks/common/headers.hpp"
#include "sinks/webhook/settings.hpp"
#include "sinks/webhook/signer.hpp"
#include "support/handle.hpp"

namespace outferry::webhook {

HeaderRules header_rules();

// Why the message must not be posted, if so. libcurl sends headers as they are.
std::optional<std::string> find_defect(const Message& message, bool is_signed);

class HeaderList {
 public:
  // The headers that every request has.
  HeaderList(const Settings& settings, std::string_view token);

  // Adds the message's headers, signed with the current time. The message must have no defect.
  void describe(const Message& message, Signer& signer);
  curl_slist* get() const { return list_.get(); }

 private:
  void add(std::string_view name, std::string_view value);
  void add_line(const char* line);

  Handle<curl_slist, curl_slist_free_all> list_;
  std::string line_;
};

}  // namespace outferry::webhook
