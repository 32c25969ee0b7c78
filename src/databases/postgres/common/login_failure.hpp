#pragma once

#include <string_view>

namespace outferry::postgres {

// Whether a failed connection needs a person, rather than time. Takes libpq's error in its verbose form, in
// which each of the server's messages has its SQLSTATE. An error that is not known needs time.
bool is_refusal(std::string_view verbose_error);

}  // namespace outferry::postgres
