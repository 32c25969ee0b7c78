#pragma once

namespace valijson {
class SchemaParser;
}

namespace outferry::schemas {

// Teaches the parser the keywords of document.hpp. A bad value for one makes parsing throw Error.
void add_keywords(valijson::SchemaParser& parser);

}  // namespace outferry::schemas
