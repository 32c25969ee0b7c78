if(OUTFERRY_WITH_KAFKA)
  add_executable(bare_kafka peers/bare_kafka.cpp)
  target_link_libraries(bare_kafka PRIVATE outferry_sinks_kafka PkgConfig::rdkafka)
endif()
