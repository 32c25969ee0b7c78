# A build with no network adapter needs no libcurl.
find_package(CURL)
find_package(OpenSSL 3 REQUIRED)
if(CURL_FOUND)
  outferry_folder(USES support LIBRARIES CURL::libcurl OpenSSL::SSL)
endif()
