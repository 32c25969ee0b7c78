outferry_folder(USES sinks auth)
