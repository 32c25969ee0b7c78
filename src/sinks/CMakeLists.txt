outferry_folder(USES sinks/common)
