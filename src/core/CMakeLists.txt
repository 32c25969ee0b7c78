add_library(outferry_core STATIC blocked_lanes.cpp judge.cpp open_sends.cpp read_pace.cpp relay.cpp
                                 relay_eviction.cpp relay_parking.cpp throttle.cpp window.cpp)
