outferry_folder(USES sinks)
