# A build with no network adapter needs neither this folder nor its libraries.
find_package(pugixml QUIET)
if(TARGET outferry_network AND pugixml_FOUND)
  outferry_folder(USES network EXPORTS pugixml::pugixml)
endif()
