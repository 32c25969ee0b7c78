add_library(outferry_runtime STATIC balancer.cpp candidacy.cpp deputy.cpp janitor.cpp monitor.cpp pipeline.cpp
                                    replay_crew.cpp runner.cpp seat.cpp sink_recorder.cpp term.cpp)
target_link_libraries(outferry_runtime PUBLIC outferry_retention outferry_routing outferry_sql outferry_sink_common)
