outferry_folder(USES sinks/aws)
