# Only CDC takes Debezium's options, so other builds need no PCRE.
pkg_check_modules(pcre2 QUIET IMPORTED_TARGET libpcre2-8)
if(pcre2_FOUND)
  outferry_folder(USES sources/table LIBRARIES PkgConfig::pcre2)
endif()
