# Debian's pkg-config file for Proton has a wrong prefix.
find_path(proton_headers proton/connection_driver.h REQUIRED)
find_library(proton_library NAMES qpid-proton-core qpid-proton REQUIRED)

outferry_folder(USES sinks auth LIBRARIES ${proton_library})
target_include_directories(outferry_sinks_amqp1 SYSTEM PRIVATE ${proton_headers})
