pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET GLOBAL rdkafka>=2.0)

add_library(outferry_kafka STATIC check.cpp connections.cpp destination.cpp partitioner.cpp producer.cpp
                                  record.cpp settings.cpp sink.cpp topic_risks.cpp verdict.cpp)
target_link_libraries(outferry_kafka PUBLIC outferry_sink_common outferry_url PRIVATE PkgConfig::rdkafka)
