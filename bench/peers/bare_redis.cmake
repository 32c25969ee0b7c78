if(OUTFERRY_WITH_REDIS)
  add_executable(bare_redis peers/bare_redis.cpp)
  target_link_libraries(bare_redis PRIVATE outferry_network PkgConfig::hiredis)
endif()
