# A build with no network adapter needs no libcurl.
find_package(CURL 7.87)
find_package(OpenSSL 3 REQUIRED)
find_package(nlohmann_json REQUIRED)

if(CURL_FOUND)
  outferry_folder(USES support EXPORTS CURL::libcurl OpenSSL::SSL nlohmann_json::nlohmann_json)
  target_compile_definitions(outferry_network PRIVATE OUTFERRY_USER_AGENT="outferry/${PROJECT_VERSION}")
endif()
