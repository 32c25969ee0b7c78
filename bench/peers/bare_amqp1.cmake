if(OUTFERRY_WITH_AMQP1)
  add_executable(bare_amqp1 peers/bare_amqp1.cpp)
  target_link_libraries(bare_amqp1 PRIVATE outferry_sinks_amqp1 ${proton_library})
endif()
