add_library(outferry_sink_common STATIC headers.cpp link.cpp send_queue.cpp threaded_sink.cpp)
target_link_libraries(outferry_sink_common PUBLIC outferry_support)

# Apart, so that a build with no network adapter needs no libcurl.
find_package(CURL QUIET)
if(CURL_FOUND)
  add_library(outferry_url STATIC EXCLUDE_FROM_ALL url.cpp)
  target_link_libraries(outferry_url PUBLIC outferry_support PRIVATE CURL::libcurl)
endif()
