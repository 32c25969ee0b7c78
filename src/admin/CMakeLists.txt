outferry_folder(USES runtime)

# Either folder implements listen().
option(OUTFERRY_WITH_LISTEN "Build --listen: metrics, health checks and the console" ${OUTFERRY_ALL_ADAPTERS})
add_subdirectory(no_server)
if(OUTFERRY_WITH_LISTEN)
  add_subdirectory(server)
  add_library(outferry_listener ALIAS outferry_admin_server)
else()
  add_library(outferry_listener ALIAS outferry_admin_no_server)
endif()
